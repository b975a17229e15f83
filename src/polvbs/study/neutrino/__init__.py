"""Reconstruction of files, and the study that compares its methods."""
