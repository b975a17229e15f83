"""The objects of selected events, and the variables that are plotted and fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from polvbs.events import kinematics

LEPTON1, LEPTON2, JET1, JET2, MISSING = range(5)

Observable = Literal[
    "leading_lepton_pt",
    "delta_phi_jj",
    "r_pt",
    "leading_jet_pt",
    "missing_pt",
    "mjj",
    "delta_eta_jj",
    "mll",
    "delta_phi_ll",
]


class Candidates(NamedTuple):
    """Two leptons, two tagging jets and the missing momentum, as arrays (events, 5) in GeV.

    Leptons and jets are each in falling pT. `charge` is the leptons', one number an event.
    """

    pt: np.ndarray
    eta: np.ndarray
    phi: np.ndarray
    mass: np.ndarray
    charge: np.ndarray
    extra: Mapping[str, np.ndarray] = {}
    """Further columns by name, each with one number an event."""

    def take(self, where: Any) -> "Candidates":
        """The events at a mask, positions or a slice."""
        extra = {name: values[where] for name, values in self.extra.items()}
        return Candidates._make([*(values[where] for values in self[:-1]), extra])

    def as_type(self, kind: type) -> "Candidates":
        """The objects in another precision."""
        return Candidates._make([*(v.astype(kind, copy=False) for v in self[:-1]), self.extra])

    @staticmethod
    def join(pieces: Sequence["Candidates"]) -> "Candidates":
        """The events of all pieces, in order."""
        objects = zip(*(piece[:-1] for piece in pieces), strict=True)
        extra = {name: np.concatenate([p.extra[name] for p in pieces]) for name in pieces[0].extra}
        return Candidates._make([*map(np.concatenate, objects), extra])


@dataclass(frozen=True)
class Chained:
    """Candidates end to end without a copy, so that they may stay on disk."""

    pieces: tuple[Candidates, ...]

    def take(self, where: np.ndarray) -> Candidates:
        """The events at some positions."""
        starts = np.cumsum([0, *(len(piece.pt) for piece in self.pieces)])
        order = np.argsort(where)
        groups = np.split(where[order], np.searchsorted(where[order], starts[1:-1]))
        taken = [
            p.take(at - start) for p, at, start in zip(self.pieces, groups, starts, strict=False)
        ]
        back = np.empty_like(order)
        back[order] = np.arange(len(order))
        return Candidates.join(taken).take(back)


def _pair_mass(c: Candidates, first: int, second: int) -> np.ndarray:
    one, other = (
        kinematics.from_pt_eta_phi(c.pt[:, i], c.eta[:, i], c.phi[:, i], c.mass[:, i])
        for i in (first, second)
    )
    return kinematics.mass(kinematics.add(one, other))


def mjj(c: Candidates) -> np.ndarray:
    """The mass of the tagging jets."""
    return _pair_mass(c, JET1, JET2)


def mll(c: Candidates) -> np.ndarray:
    """The mass of the leptons."""
    return _pair_mass(c, LEPTON1, LEPTON2)


def delta_eta_jj(c: Candidates) -> np.ndarray:
    """|Δη| between the tagging jets."""
    return np.abs(c.eta[:, JET1] - c.eta[:, JET2])


def observables(c: Candidates) -> dict[str, np.ndarray]:
    """The main variables of each event, by name."""
    c = c.as_type(np.float64)
    return {
        "leading_lepton_pt": c.pt[:, LEPTON1],
        "delta_phi_jj": np.abs(kinematics.delta_phi(c.phi[:, JET1], c.phi[:, JET2])),
        "r_pt": c.pt[:, LEPTON1] * c.pt[:, LEPTON2] / (c.pt[:, JET1] * c.pt[:, JET2]),
        "leading_jet_pt": c.pt[:, JET1],
        "missing_pt": c.pt[:, MISSING],
        "mjj": mjj(c),
        "delta_eta_jj": delta_eta_jj(c),
        "mll": mll(c),
        "delta_phi_ll": np.abs(kinematics.delta_phi(c.phi[:, LEPTON1], c.phi[:, LEPTON2])),
    }
