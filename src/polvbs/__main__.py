from polvbs.cli import main

main()
