"""Networks that reconstruct neutrinos and decay angles: those of Grossi et al., and ours."""
