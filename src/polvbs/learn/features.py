"""The tagger's inputs. Stored taggers rely on them, so a change needs a new format version.

`learn.tracing` runs this code to write it as ONNX, so it keeps to the operations known there.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from polvbs.core.errors import InputError
from polvbs.events.observables import JET1, JET2, LEPTON1, LEPTON2, MISSING, Candidates

FEATURES = 55
"""The number of inputs, without users' columns."""

_PAIRS = np.array(list(combinations(range(5), 2))).T
_VISIBLE = np.flatnonzero(_PAIRS[1] != MISSING)
_SYSTEMS = ([LEPTON1, LEPTON2], [JET1, JET2], [LEPTON1, LEPTON2, MISSING], list(range(5)))


def _log_scale(square: np.ndarray) -> np.ndarray:
    """The logarithm of a squared momentum in GeV², levelled off below 10 GeV."""
    return np.log(square + 100)


def features(c: Candidates, columns: Sequence[str] = ()) -> np.ndarray:
    """Inputs (events, features) that no rotation about the beam or reflection changes.

    Each event is turned so that the first lepton has φ = 0, the second φ > 0, and the first jet the
    greater η. Every pair adds its cos Δφ and transverse mass, and if visible its mass and |Δη|.
    The extra `columns` come last, through arcsinh, which tames their tails in any unit.
    """
    if missing := [name for name in columns if name not in c.extra]:
        raise InputError(f"The tagger needs the column '{missing[0]}', which the candidates lack.")
    pt, eta, phi = (values.T.astype(np.float32, order="C") for values in (c.pt, c.eta, c.phi))
    phi = phi - phi[LEPTON1]
    phi = np.where(np.sin(phi[LEPTON2]) < 0, -phi, phi)
    eta = np.where(eta[JET1] < eta[JET2], -eta, eta)
    sine = np.sin(phi)
    px, py = pt * np.cos(phi), pt * sine

    one, other = _PAIRS
    cosine, product = np.cos(phi[one] - phi[other]), 2 * pt[one] * pt[other]
    gap = eta[one[_VISIBLE]] - eta[other[_VISIBLE]]
    cosh = (np.exp(gap) + np.exp(-gap)) / 2
    recoils = [px[system].sum(axis=0) ** 2 + py[system].sum(axis=0) ** 2 for system in _SYSTEMS]
    singles = [c.charge, *(np.arcsinh(c.extra[name].astype(np.float32)) for name in columns)]
    return np.concatenate(
        [
            _log_scale(pt**2),
            eta[:MISSING],
            sine[LEPTON2:],
            cosine,
            _log_scale(product * (1 - cosine)),
            np.abs(gap),
            _log_scale(product[_VISIBLE] * (cosh - cosine[_VISIBLE])),
            _log_scale(np.stack(recoils)),
            pt / pt.sum(axis=0),
            np.stack(singles).astype(np.float32),
        ]
    ).T
