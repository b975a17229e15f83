"""Les Houches event files: hep-ph/0609017, and arXiv:1405.1067 for version 3."""
