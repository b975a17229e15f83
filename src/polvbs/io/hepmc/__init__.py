"""HepMC 2 and 3 text files: arXiv:1912.08005."""
