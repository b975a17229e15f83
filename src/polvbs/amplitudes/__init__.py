"""Feynman rules, the off-shell recursion, polarisation and the on-shell projection."""
