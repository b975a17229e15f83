"""Errors, storage, seeds, settings, progress and the mapping of work over chunks."""
