"""The objects of selected events, and the variables that are plotted and fitted."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from polvbs.events import kinematics

LEPTON1, LEPTON2, JET1, JET2, MISSING = range(5)


class Candidates(NamedTuple):
    """Two leptons, two tagging jets and the missing momentum, as arrays (events, 5) in GeV.

    Leptons and jets are each in falling pT. `charge` is the leptons', one number an event.
    """

    pt: np.ndarray
    eta: np.ndarray
    phi: np.ndarray
    mass: np.ndarray
    charge: np.ndarray

    def take(self, where: Any) -> "Candidates":
        """The events at a mask, positions or a slice."""
        return Candidates(*(values[where] for values in self))

    @staticmethod
    def join(pieces: Sequence["Candidates"]) -> "Candidates":
        """The events of all pieces, in order."""
        return Candidates(*map(np.concatenate, zip(*pieces, strict=True)))


def _pair_mass(c: Candidates, first: int, second: int) -> np.ndarray:
    one, other = (
        kinematics.from_pt_eta_phi(c.pt[:, i], c.eta[:, i], c.phi[:, i], c.mass[:, i])
        for i in (first, second)
    )
    return kinematics.mass(kinematics.add(one, other))


def mjj(c: Candidates) -> np.ndarray:
    """The mass of the tagging jets."""
    return _pair_mass(c, JET1, JET2)


def delta_eta_jj(c: Candidates) -> np.ndarray:
    """|Δη| between the tagging jets."""
    return np.abs(c.eta[:, JET1] - c.eta[:, JET2])


def observables(c: Candidates) -> dict[str, np.ndarray]:
    """The main variables of each event, by name."""
    return {
        "leading_lepton_pt": c.pt[:, LEPTON1],
        "delta_phi_jj": np.abs(kinematics.delta_phi(c.phi[:, JET1], c.phi[:, JET2])),
        "leading_jet_pt": c.pt[:, JET1],
        "missing_pt": c.pt[:, MISSING],
        "mjj": mjj(c),
        "delta_eta_jj": delta_eta_jj(c),
        "mll": _pair_mass(c, LEPTON1, LEPTON2),
        "delta_phi_ll": np.abs(kinematics.delta_phi(c.phi[:, LEPTON1], c.phi[:, LEPTON2])),
    }
