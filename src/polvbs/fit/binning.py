"""Automatic bins. No two binnings are compared by significance, so luck is never sought out."""

import numpy as np

from polvbs.fit.inference import FEWEST_EXPECTED, noise_share
from polvbs.fit.settings import Fit
from polvbs.fit.templates import Weighted, fill, histogram

_FEWEST_SIMULATED = 25.0
"""Effective simulated events behind a bin's expectation without LL: a precision of 20%."""
_MOST_NOISE = 0.1
_FEWEST_BINS = 3


def _even_boundaries(events: Weighted, most_bins: int, ll_is_high: bool) -> np.ndarray:
    """Boundaries at equal steps in the shares of LL and of the rest, with thin bins merged.

    Merging starts at the end where LL lies, and goes on until a bin has enough expected and
    simulated events.
    """
    signal = events.weights["LL"]
    rest = np.sum([w for part, w in events.weights.items() if part != "LL"], axis=0)
    share = np.abs(signal) / np.abs(signal).sum() + np.abs(rest) / np.abs(rest).sum()
    steps = np.arange(1, most_bins) / most_bins
    fine = np.unique(np.quantile(events.values, steps, weights=share, method="inverted_cdf"))
    sums = Weighted(events.values, {"events": rest, "variance": rest**2})
    cells = histogram(sums, fine, ("events", "variance")).T
    direction = -1 if ll_is_high else 1

    def enough(expected: float, variance: float) -> bool:
        return expected >= FEWEST_EXPECTED and expected**2 >= _FEWEST_SIMULATED * variance

    kept, running, remaining = [], np.zeros(2), cells.sum(axis=0)
    for boundary, cell in zip(fine[::direction], cells[::direction], strict=False):
        running, remaining = running + cell, remaining - cell
        if enough(*running) and enough(*remaining):
            kept.append(boundary)
            running = np.zeros(2)
    return np.sort(np.array(kept, float))


def automatic_boundaries(events: Weighted, settings: Fit, ll_is_high: bool) -> np.ndarray:
    """As many even bins as the settings allow and the simulation can fill.

    Noise in the templates makes LL look unlike any mixture of the others, more with each bin. So
    the bins are made fewer until that noise is a small share of the separation.
    """
    bins = settings.bins
    while True:
        boundaries = _even_boundaries(events, bins, ll_is_high)
        bins = len(boundaries) + 1
        if bins <= _FEWEST_BINS or noise_share(fill(events, boundaries), settings) < _MOST_NOISE:
            return boundaries
        bins = max(_FEWEST_BINS, 3 * bins // 4)
