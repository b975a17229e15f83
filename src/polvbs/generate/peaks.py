"""Drawing one variable from a resonance above a continuum."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable


class Peak(NamedTuple):
    """A density in [low, high]: a Breit-Wigner with weight `share`, and 1/x for the rest."""

    low: float
    high: float
    centre: float
    width: float
    share: float


@register_jitable
def density(peak: Peak, x: float, arc: float) -> float:
    """`arc` is the integral of the Breit-Wigner over the range, π for a wide one."""
    resonant = peak.width / (arc * ((x - peak.centre) ** 2 + peak.width**2))
    return peak.share * resonant + (1 - peak.share) / (x * np.log(peak.high / peak.low))


@register_jitable
def draw_from(peak: Peak, u: float, most: float) -> tuple[float, float]:
    """A value of at most `most`, and the inverse of its density; 0 if there is no room."""
    low, high, centre, width, share = peak
    high, start, arc = min(high, most), 0.0, np.pi
    if high <= low:
        return low, 0.0
    if share:
        start = np.arctan((low - centre) / width)
        arc = np.arctan((high - centre) / width) - start
    if u < share:
        x = centre + width * np.tan(start + arc * u / share)
    else:
        x = low * np.exp((u - share) / (1 - share) * np.log(high / low))
    return x, 1 / density(Peak(low, high, centre, width, share), x, arc)


@register_jitable
def only_if(wanted: bool, peak: Peak) -> Peak:
    return Peak(peak.low, peak.high, peak.centre, peak.width, peak.share * wanted)
