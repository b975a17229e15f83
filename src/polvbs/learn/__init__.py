"""Features, networks and training."""
