"""Templates, pyhf workspaces and inference."""
