"""The charges and flavours of an event's two leptons."""

import awkward as ak
import numpy as np

from polvbs.events.table import Events

_FLAVOURS = {11: "e", 13: "μ", 15: "τ"}
_BASE = 100


def with_truth(events: Events) -> np.ndarray:
    """Which events have their hard process."""
    if "particles" not in events:
        return np.zeros(len(events), bool)
    return ak.to_numpy(ak.num(events["particles"])) > 0


def channels(events: Events, from_truth: bool) -> np.ndarray:
    """A code for each event's pair of same-sign leptons, or 0 if it has no such pair.

    The pair is all the charged leptons of the hard process, or the two hardest reconstructed.
    """
    if from_truth:
        outgoing = events["particles"]["pdg"][events["particles"]["status"] == 1]
        size = abs(outgoing)
        pdg = outgoing[(size == 11) | (size == 13) | (size == 15)]
    else:
        pdg = events["leptons"]["pdg"][:, :2]
    one, other = (
        ak.to_numpy(ak.fill_none(extreme(pdg, axis=1), 0)).astype(int)
        for extreme in (ak.min, ak.max)
    )
    is_pair = (ak.to_numpy(ak.num(pdg)) == 2) & (one * other > 0)
    return np.where(is_pair, _BASE * one + other, 0)


def channel_names(codes: set[int]) -> str:
    """Such as "e⁺e⁺, e⁺μ⁺"."""
    names = (
        "".join(
            _FLAVOURS.get(pdg, "ℓ") + ("⁺" if code < 0 else "⁻")
            for pdg in sorted(divmod(abs(code), _BASE))
        )
        for code in codes
    )
    return ", ".join(sorted(names))
