"""Neutrino momenta from the W mass: the quadratic, sign choices, MT2 and MAOS."""
