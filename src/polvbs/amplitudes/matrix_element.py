"""The full squared matrix element of one process, in MadGraph's convention."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from polvbs.amplitudes.parameters import DEFAULT_ALPHA_S, Parameters, alpha_s_of_card, from_card
from polvbs.amplitudes.rules import Model
from polvbs.amplitudes.subprocesses import (
    Subprocess,
    Subprocesses,
    has_diagrams,
    identical_particles,
    is_supported,
)
from polvbs.core.chunks import Mapper, Threads
from polvbs.core.compiled import kernel
from polvbs.core.errors import InputError
from polvbs.core.settings import check_choice
from polvbs.core.storage import read_text
from polvbs.events.kinematics import add, dot, four, subtract
from polvbs.events.table import Order

_CHUNK = 16_384
_TOLERANCE = 1e-6


@kernel
def _first_unphysical(momenta: np.ndarray) -> int:
    """The first event with a mass, an energy ≤ 0, an imbalance or a NaN; −1 if there is none."""
    for event in range(len(momenta)):
        left, energy = (0.0, 0.0, 0.0, 0.0), momenta[event, 0, 0] + momenta[event, 1, 0]
        for particle in range(8):
            p = four(momenta, event, particle)
            left = add(left, p) if particle < 2 else subtract(left, p)
            if not (p[0] > 0 and abs(dot(p, p)) <= _TOLERANCE * p[0] * p[0]):
                return event
        if not abs(left[0]) + abs(left[1]) + abs(left[2]) + abs(left[3]) <= _TOLERANCE * energy:
            return event
    return -1


def matrix_element(
    pdg_ids: Sequence[int],
    momenta: ArrayLike,
    card: str | os.PathLike[str] | Parameters | None = None,
    order: Order = "ew",
    *,
    alpha_s: float | None = None,
    mapper: Mapper | None = None,
) -> np.ndarray:
    """|M|² of a 2→6 process with every diagram, in the complex-mass scheme, in GeV⁻⁸.

    It is summed over final and averaged over initial helicities and colours, and divided by n!
    for each set of n identical final particles.

    Args:
        pdg_ids: the two incoming, then the six outgoing particles.
        momenta: an array (events, 8, 4) of massless (E, px, py, pz) in GeV.
        card: the path of a MadGraph param card, or `Parameters`. By default, MadGraph's values.
        order: `ew` is α⁶, `qcd` α⁴αs², `all` the square of their sum, or their `interference`.
        alpha_s: the strong coupling; by default the card's, or 0.118 without one.
        mapper: where it runs; by default on all cores.
    """
    process = Subprocess(tuple(map(int, pdg_ids)))
    if not is_supported(process.pdg_ids):
        raise InputError(
            f"Cannot treat the particles {list(process.pdg_ids)}: give eight, with incoming "
            "partons first, of u, d, s, c, leptons and at most two gluons."
        )
    check_choice("order", order, get_args(Order))
    points = np.require(momenta, np.float64, ["C", "W"])
    if points.shape[1:] != (8, 4):
        raise InputError(f"The momenta have shape {points.shape}, not (events, 8, 4).")

    if card is None or isinstance(card, Parameters):
        parameters, text = card or Parameters(), None
    else:
        text = read_text(Path(card))
        parameters = from_card(text, str(card))
    if alpha_s is None:
        alpha_s = alpha_s_of_card(text, str(card)) if text and order != "ew" else DEFAULT_ALPHA_S
    model = Model(parameters, complex_masses=True)
    if not has_diagrams(process, model, order):
        raise InputError(f"The process {list(process.pdg_ids)} has no diagram at order {order!r}.")
    subprocesses = Subprocesses([process], model, order)

    def evaluate(start: int) -> np.ndarray:
        chunk = points[start : start + _CHUNK]
        if (bad := _first_unphysical(chunk)) >= 0:
            raise InputError(
                f"Event {start + bad} is not physical: each (E, px, py, pz) must be massless with "
                f"E > 0, and momentum must be conserved, both to {_TOLERANCE:g}."
            )
        return subprocesses.squared(np.zeros(len(chunk), np.int64), chunk, alpha_s)[:, 0]

    chunks = (mapper or Threads())(evaluate, range(0, max(len(points), 1), _CHUNK))
    return np.concatenate(list(chunks)) / identical_particles(process.pdg_ids)
