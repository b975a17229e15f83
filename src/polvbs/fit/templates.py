"""Templates: each part's expected events in bins of one variable."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

POLARISED = ("LL", "LT", "TT")


@dataclass(frozen=True)
class Weighted:
    """A variable's value for each event, and each part's expected events from it."""

    values: np.ndarray
    weights: Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Templates:
    """Expected events, in bins that `boundaries` divide. The first three parts are `POLARISED`."""

    parts: tuple[str, ...]
    boundaries: np.ndarray
    yields: np.ndarray
    """(parts, bins)."""
    covariance: np.ndarray
    """(parts, parts, bins), from finite simulation. Parts that share events are correlated."""
    variations: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For each systematic uncertainty, the yields (2, parts, bins) at +1σ and −1σ."""

    @property
    def error(self) -> np.ndarray:
        """Of each bin's total, from finite simulation."""
        return np.sqrt(self.covariance.sum(axis=(0, 1)).clip(0))

    def scaled(self, factor: float) -> "Templates":
        """The same simulated events at `factor` times the luminosity."""
        return replace(
            self,
            yields=self.yields * factor,
            covariance=self.covariance * factor**2,
            variations={name: pair * factor for name, pair in self.variations.items()},
        )


def histogram(events: Weighted, boundaries: np.ndarray, parts: tuple[str, ...]) -> np.ndarray:
    """The yields (parts, bins). The outer bins are open-ended, and a missing part is empty."""
    index = np.searchsorted(boundaries, events.values, side="right")
    none = np.zeros(len(index))
    return np.array(
        [np.bincount(index, events.weights.get(part, none), len(boundaries) + 1) for part in parts]
    )


def fill(
    events: Weighted,
    boundaries: np.ndarray,
    variations: Mapping[str, tuple[Weighted, Weighted]] | None = None,
) -> Templates:
    """Templates of LL, LT, TT and every other part that has any weight."""
    weights = events.weights
    parts = (*POLARISED, *(p for p in weights if p not in POLARISED and weights[p].any()))
    index = np.searchsorted(boundaries, events.values, side="right")
    covariance = [
        [np.bincount(index, weights[one] * weights[other], len(boundaries) + 1) for other in parts]
        for one in parts
    ]
    varied = {
        name: np.array([histogram(side, boundaries, parts) for side in pair])
        for name, pair in (variations or {}).items()
    }
    yields = histogram(events, boundaries, parts)
    return Templates(parts, boundaries, yields, np.array(covariance), varied)
