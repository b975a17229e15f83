"""The study's `[fit]` table."""

from itertools import pairwise
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from polvbs.core.settings import Settings

MOST_BINS = 100


def _rising(edges: tuple[float, ...]) -> tuple[float, ...]:
    if any(low >= high for low, high in pairwise(edges)):
        raise ValueError("The boundaries must rise")
    return edges


Share = Annotated[float, Field(ge=0, lt=1)]
Boundaries = Annotated[tuple[float, ...], Field(max_length=MOST_BINS), AfterValidator(_rising)]


class FixedBins(Settings):
    """Boundaries between bins, in place of the automatic ones. The outer bins are open-ended."""

    tagger: Boundaries | None = Field(default=None, examples=[[0.05, 0.1, 0.2, 0.4]])
    """In the tagger's probability of LL."""
    leading_lepton_pt: Boundaries | None = Field(default=None, examples=[[60, 100, 160]])
    """In the leading lepton's pT, in GeV."""
    delta_phi_jj: Boundaries | None = Field(default=None, examples=[[1.5, 2.4, 2.8]])
    """In |Δφ| between the tagging jets."""


class Fit(Settings):
    """The template fit to the expected data. Uncertainties are relative: 0.02 is 2%."""

    luminosity: float = Field(default=3000, ge=1e-3, le=1e6)
    """Integrated luminosity in 1/fb."""
    luminosity_uncertainty: Share = 0
    """On all templates together."""
    ll_uncertainty: Share = 0
    """On the LL template's rate."""
    lt_tt_uncertainty: Share | Literal["free"] = "free"
    """On the rate of LT and TT together, or "free" to fit each without a constraint."""
    simulation_uncertainty: bool = True
    """Whether each bin carries the uncertainty from the finite number of simulated events."""
    bins: int = Field(default=20, ge=2, le=MOST_BINS)
    """Most bins for each variable. There are fewer if the events cannot fill them."""
    boundaries: FixedBins = FixedBins()
