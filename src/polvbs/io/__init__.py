"""File formats, to and from the event table, and normalisation."""
