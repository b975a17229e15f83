"""The fast response: each origin takes the fate of a like one in the real chain."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from polvbs.core.compiled import kernel
from polvbs.detector import fates as f
from polvbs.detector import origins as o
from polvbs.detector.fates import FATES_IN_CELL, Fates
from polvbs.detector.origins import Origins, distance_squared
from polvbs.events import kinematics

PT, ETA, PHI, MASS, CODE = range(5)
"""The rows of a table of objects, whose code is a lepton's PDG id or a jet's b tag."""

_FATE_BITS = np.uint64(64 - (FATES_IN_CELL - 1).bit_length())
_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)


class Objects(NamedTuple):
    """Reconstructed objects of one kind in many events."""

    counts: np.ndarray
    table: np.ndarray
    """Shape (5, objects)."""


@register_jitable(forceinline=True)
def mass_unit(rows: np.ndarray, row: int) -> float:
    """What an object's mass is measured in: a pair's mass, or else its anchor's pT."""
    return rows[row, o.MASS if rows[row, o.KIND] == o.PAIR else o.PT]


@register_jitable(forceinline=True)
def _cell(rows: np.ndarray, row: int, node: int, branches: np.ndarray, cuts: np.ndarray) -> int:
    """The first fate of the cell that an origin's traits lead to from `node`."""
    while node >= 0:
        node = branches[node, 1 + (rows[row, o.TRAITS + branches[node, 0]] > cuts[node])]
    return ~node * FATES_IN_CELL


@kernel
def _choose(origins: Origins, keys: np.ndarray, fates: Fates) -> tuple[np.ndarray, int]:
    """Each origin's fate, and the number of objects in them all.

    The rest of an event gets only its place within a cell, and so do a pair's members.
    """
    offsets, rows, starts = origins.offsets, origins.rows, fates.starts
    roots, branches, thresholds = fates.roots, fates.branches, fates.thresholds
    chosen, total = np.empty(len(rows), np.int32), 0
    for event in range(len(keys)):
        state = keys[event]
        for row in range(offsets[event], offsets[event + 1]):
            state = state * _MULTIPLIER + _INCREMENT  # Knuth's generator
            chosen[row], kind = state >> _FATE_BITS, int(rows[row, o.KIND])
            if kind < o.REST:
                chosen[row] += _cell(rows, row, roots[kind], branches, thresholds)
    for row, fate in enumerate(chosen):
        total += (starts[fate + 1] - starts[fate]) * (rows[row, o.KIND] < o.REST)
    return chosen, total


@register_jitable(forceinline=True)
def _shift(rows: np.ndarray, row: int, shifts: np.ndarray, fate: int) -> complex:
    """An origin's part of the missing momentum, as px + i py."""
    relative = complex(shifts[fate, 0], shifts[fate, 1] * rows[row, o.TURN_PHI])
    return relative * complex(rows[row, o.COS], rows[row, o.SIN]) * rows[row, o.PT]


@register_jitable(forceinline=True)
def _insert(table: np.ndarray, start: int, place: int, values: tuple) -> None:
    """Put an object at `place`, or earlier if it is harder than those from `start` on."""
    while place > start and table[PT, place - 1] < values[PT]:
        for row in range(5):
            table[row, place] = table[row, place - 1]
        place -= 1
    for row in range(5):
        table[row, place] = values[row]


@register_jitable
def _merge(jets: np.ndarray, start: int, place: int, values: tuple) -> None:
    """Add a jet to the one at `place`."""
    pt, eta, phi, mass, tag = jets[:, place].astype(np.float64)
    p = kinematics.add(
        kinematics.from_pt_eta_phi(pt, eta, phi, mass),
        kinematics.from_pt_eta_phi(values[PT], values[ETA], values[PHI], values[MASS]),
    )
    whole = kinematics.pt(p), kinematics.eta(p), kinematics.phi(p), kinematics.mass(p)
    _insert(jets, start, place, (*whole, max(tag, values[CODE])))


@kernel
def _enact(
    origins: Origins, chosen: np.ndarray, most: int, fates: Fates
) -> tuple[Objects, Objects, np.ndarray]:
    offsets, rows, missing = origins.offsets, origins.rows, origins.invisible.copy()
    starts, objects, shifts, limits = fates.starts, fates.objects, fates.shifts, fates.limits
    branches, thresholds = fates.branches, fates.thresholds
    leptons, jets = np.empty((5, most), np.float32), np.empty((5, most), np.float32)
    counts = np.empty((2, len(missing)), np.int64)
    lepton = jet = 0
    for event in range(len(missing)):
        first_lepton, first_jet, rest = lepton, jet, offsets[event + 1] - 1
        shift, error, lost = 0j, 0j, 0
        for row in range(offsets[event], rest):
            if rows[row, o.KIND] == o.MEMBER:
                continue
            fate, turn_eta, turn_phi = chosen[row], rows[row, o.TURN_ETA], rows[row, o.TURN_PHI]
            shift += _shift(rows, row, shifts, fate)
            error -= complex(rows[row, o.COS], rows[row, o.SIN]) * rows[row, o.PT]
            earlier = lepton
            several = jet > first_jet
            for i in range(starts[fate], starts[fate + 1]):
                anchor = row + int(objects[i, f.ANCHOR]) * (rows[row, o.KIND] == o.PAIR)
                pt = 1.0 * rows[anchor, o.PT] * objects[i, f.SHARE]
                eta = 1.0 * rows[anchor, o.ETA] + turn_eta * objects[i, f.D_ETA]
                phi = 1.0 * rows[anchor, o.PHI] + turn_phi * objects[i, f.D_PHI]
                phi -= 2 * np.pi * ((phi > np.pi) - (phi < -np.pi))
                mass, code = (
                    1.0 * mass_unit(rows, anchor) * objects[i, f.RELATIVE_MASS],
                    objects[i, f.CODE],
                )
                transverse = pt * complex(np.cos(np.float32(phi)), np.sin(np.float32(phi)))
                if abs(code) > 1:
                    if pt > limits.lepton_pt and abs(eta) < limits.lepton_eta:
                        pdg = 1.0 * code * np.sign(rows[row, o.PDG])
                        _insert(leptons, first_lepton, lepton, (pt, eta, phi, mass, pdg))
                        lepton, error = lepton + 1, error + transverse
                elif pt > limits.jet_pt and abs(eta) < limits.jet_eta:
                    error += transverse
                    # Jets of different origins merge where they overlap.
                    for j in range(first_jet, jet if several else first_jet):
                        apart = distance_squared(eta, phi, jets[ETA, j], jets[PHI, j])
                        if apart < limits.jet_radius**2:
                            _merge(jets, first_jet, j, (pt, eta, phi, mass, 1.0 * code))
                            break
                    else:
                        _insert(jets, first_jet, jet, (pt, eta, phi, mass, 1.0 * code))
                        jet += 1
            lost += rows[row, o.KIND] <= o.TAU and lepton == earlier
        o.aim_rest(rows, rest, (error + shift).real, (error + shift).imag, lost, jet - first_jet)
        fate = chosen[rest] + _cell(rows, rest, fates.roots[o.REST], branches, thresholds)
        shift += _shift(rows, rest, shifts, fate)
        missing[event, 0] += shift.real
        missing[event, 1] += shift.imag
        counts[0, event], counts[1, event] = lepton - first_lepton, jet - first_jet
    return Objects(counts[0], leptons[:, :lepton]), Objects(counts[1], jets[:, :jet]), missing


def respond(
    origins: Origins, keys: np.ndarray, fates: Fates
) -> tuple[Objects, Objects, np.ndarray]:
    """Each event's leptons and jets in falling pT, and its missing px and py.

    `keys` holds random bits for each event.
    """
    return _enact(origins, *_choose(origins, keys, fates), fates)
