"""The flavours of a process, in classes that share one amplitude.

Particles have fixed places: the two incoming, the leptonic W's products, the second boson's, then
the forward and the backward tagging jet.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from polvbs.amplitudes.recursion import Decay
from polvbs.amplitudes.rules import GLUON, QUARKS, Model, W, Z, three_charge
from polvbs.amplitudes.subprocesses import Ids, Subprocess, decay_groups, has_diagrams, relabelled
from polvbs.generate.settings import Generation

_CHARGED = {"e": 11, "mu": 13}
_SAME = tuple(range(8))
MIRROR = (1, 0, 2, 3, 4, 5, 7, 6)
"""What turning an event to face the other beam does to the places."""
_JET_PAIRS = [
    (0, 1, 2, 3, *pair, *(jet for jet in range(4, 8) if jet not in pair))
    for pair in combinations(range(4, 8), 2)
]


@dataclass(frozen=True)
class Flavours:
    """Arrays with a row for each class, padded by repeating a member with multiplicity 0."""

    classes: list[Subprocess]
    members: np.ndarray
    """Shape (classes, members, 8): the flavours that the class stands for."""
    multiplicity: np.ndarray
    """Shape (classes, members): how often each counts, mirror images and symmetry factors in."""
    initial: np.ndarray
    """Shape (classes, states, 2): the different initial states among the members."""
    initial_multiplicity: np.ndarray
    rivals: np.ndarray
    """Shape (classes, rivals, 8): other orders of the places that give the same final state and
    could also be resonant; −1 pads."""


def _channels(settings: Generation) -> list[Ids]:
    bosons = 1 if settings.leptonic_w == 1 else 2
    chosen = [channel.split() for channel in settings.leptons or ()]
    channels = [[_CHARGED[f] for f in each] for each in chosen or product(_CHARGED, repeat=bosons)]
    return sorted(
        {tuple(sorted(each) if settings.process == "ssww" else each) for each in channels}
    )


def _decays(
    settings: Generation, partons: list[int]
) -> Iterator[tuple[Ids, tuple[Decay, ...], float]]:
    """Each set of four decay products, its bosons, and its symmetry factor."""
    signs = {"both": (1, -1), "plus": (1,), "minus": (-1,)}[settings.charge]
    for sign, (first, *other) in product(signs, _channels(settings)):
        leptons = -sign * first, sign * (first + 1)
        w = Decay(sign * W, 2, 3, polarised=settings.leptonic_w > 0)
        if settings.process == "ssww":
            second = -sign * other[0], sign * (other[0] + 1)
            yield (
                leptons + second,
                (w, Decay(sign * W, 4, 5, True)),
                0.5 if second == leptons else 1,
            )
        elif settings.process == "wz":
            yield (*leptons, -sign * other[0], sign * other[0]), (w, Decay(Z, 4, 5)), 1
        elif settings.process == "semileptonic_ssww":
            for up in (2, 4):
                yield (*leptons, sign * up, -sign * (up - 1)), (w, Decay(sign * W, 4, 5)), 1
        else:
            yield from ((leptons + pair, (w,), 0.5) for pair in product(partons, repeat=2))


def _conserved(pdg: int) -> int:
    """The charge and each generation's quark number, as digits of one number."""
    number = 100 ** ((abs(pdg) + 1) // 2) if abs(pdg) in QUARKS else 0
    return three_charge(pdg) + (number if pdg > 0 else -number)


def _rivals(process: Subprocess, settings: Generation) -> list[Ids]:
    if settings.process == "semileptonic":
        return _JET_PAIRS[1:]
    if settings.amplitude == "full" and process.pdg_ids[2] == process.pdg_ids[4]:
        return [(0, 1, 4, 3, 2, 5, 6, 7)]
    return []


def _padded(rows: list[dict[Ids, float]]) -> tuple[np.ndarray, np.ndarray]:
    width = max(map(len, rows))
    keys = [list(row) + [next(iter(row))] * (width - len(row)) for row in rows]
    values = [list(row.values()) + [0] * (width - len(row)) for row in rows]
    return np.array(keys), np.array(values, float)


def flavours_of(settings: Generation, model: Model) -> Flavours:
    """Every flavour assignment that has a diagram, up to generations and a mirror image."""
    partons = [*QUARKS, *(-pdg for pdg in QUARKS), *([GLUON] if settings.order != "ew" else [])]
    by_change = defaultdict(list)
    for a, b, c, d in product(partons, repeat=4):
        change = _conserved(a) + _conserved(b) - _conserved(c) - _conserved(d)
        by_change[change].append(((a, b), (c, d)))
    symmetries: list[Ids] = [_SAME, MIRROR]
    if settings.process == "semileptonic":
        symmetries += [(*order[:4], 5, 4, *order[6:]) for order in symmetries]

    full = settings.amplitude == "full"
    found: dict[Subprocess, dict[Ids, float]] = defaultdict(lambda: defaultdict(float))
    for products, decays, factor in _decays(settings, partons):
        # In WZ the cut on mll tells same-flavour leptons apart, even where no amplitude does.
        groups = decay_groups(() if full or settings.process == "wz" else decays)
        for incoming, jets in by_change[sum(map(_conserved, products))]:
            ids = incoming + products + jets
            images = [tuple(ids[place] for place in order) for order in symmetries]
            standard, member = min((relabelled(image, groups), image) for image in images)
            found[Subprocess(standard, decays)][member] += factor

    classes = [
        each
        for each in found
        if each.pdg_ids.count(GLUON) <= 2
        and has_diagrams(Subprocess(each.pdg_ids) if full else each, model, settings.order)
    ]
    initial: list[dict[Ids, float]] = [defaultdict(float) for _ in classes]
    rivals = np.full((len(classes), len(_JET_PAIRS), 8), -1)
    for index, each in enumerate(classes):
        for member, multiplicity in found[each].items():
            initial[index][member[:2]] += multiplicity
        for number, order in enumerate(_rivals(each, settings)):
            rivals[index, number] = order
    return Flavours(classes, *_padded([found[each] for each in classes]), *_padded(initial), rivals)
