"""What a detector sees of an event, and the angles that follow once its neutrinos are given."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import awkward as ak
import numpy as np

from polvbs.events import kinematics
from polvbs.events.frames import Frame
from polvbs.events.objects import accepted, padded
from polvbs.events.selection import Selection, select
from polvbs.events.semileptonic import assign_jets, select_semileptonic
from polvbs.events.table import Events
from polvbs.reconstruct.settings import LEPTONS, Channel

_EVERYTHING = Selection(lepton_pt=0, lepton_eta=1e3, jet_pt=0, jet_eta=1e3)
AT_REST = 1.0, 0.0, 0.0, 0.0


class Visible(NamedTuple):
    """Momenta in GeV, with the components (E, px, py, pz) first and the events last."""

    leptons: np.ndarray
    """(4, 1 or 2, events): massless, in falling pT."""
    jets: np.ndarray
    """(4, 2 or 4, events): the tagging jets and, with one lepton, the two central ones."""
    missing: np.ndarray
    """(2, events): px and py."""
    charges: np.ndarray
    """(1 or 2, events)."""
    numbers: np.ndarray
    """The events' persistent numbers."""

    @property
    def channel(self) -> Channel:
        return "semileptonic" if len(self.charges) == 1 else "leptonic"

    @property
    def hadronic(self) -> np.ndarray:
        """(4, 1, events): the sum of the central jets, which is 0 with two leptons."""
        return self.jets[:, 2:].sum(axis=1, keepdims=True)

    def take(self, where: Any) -> "Visible":
        """The events at a mask, positions or a slice."""
        return Visible(*(values[..., where] for values in self))

    @staticmethod
    def join(pieces: Sequence["Visible"]) -> "Visible":
        """The events of all pieces, in order."""
        return Visible(*(np.concatenate(each, axis=-1) for each in zip(*pieces, strict=True)))


class Seen(NamedTuple):
    """The objects of every event of a table, which mean nothing where they are lacking."""

    visible: Visible
    has_leptons: np.ndarray
    """Whether it has exactly the channel's number of leptons."""
    has_jets: np.ndarray


def see(events: Events, channel: Channel, acceptance: Selection | None = None) -> Seen:
    """The channel's objects among those in `acceptance`, or among all that the events hold."""
    s, fields = acceptance or _EVERYTHING, ("pt", "eta", "phi")
    chosen = accepted(events["leptons"], s.lepton_pt, s.lepton_eta)
    count, (*leptons, pdg) = padded(events["leptons"], chosen, (*fields, "pdg"), LEPTONS[channel])
    if channel == "semileptonic":
        assigned = assign_jets(events["jets"], s.jet_pt, s.jet_eta)
        has_jets, jets = assigned.found, np.concatenate([assigned.tagging, assigned.central], 1)
    else:
        chosen = accepted(events["jets"], s.jet_pt, s.jet_eta)
        jet_count, values = padded(events["jets"], chosen, (*fields, "mass"), 2)
        has_jets, jets = jet_count >= 2, np.array(kinematics.from_pt_eta_phi(*values))
    size, azimuth = (ak.to_numpy(events["met"][name]).astype(float) for name in ("pt", "phi"))
    visible = Visible(
        leptons=np.array(kinematics.from_pt_eta_phi(leptons[0], leptons[1], leptons[2], 0)),
        jets=jets,
        missing=size * np.array([np.cos(azimuth), np.sin(azimuth)]),
        charges=-np.sign(pdg),
        numbers=events.column("number"),
    )
    return Seen(visible, count == LEPTONS[channel], has_jets)


def selection_steps(events: Events, channel: Channel, cuts: Selection) -> dict[str, np.ndarray]:
    """For each cut of the channel's selection in turn, which events pass it and all before it."""
    if channel == "semileptonic":
        return select_semileptonic(events, cuts).steps
    return select(events, cuts).steps


def cosine(lepton: np.ndarray, neutrino: np.ndarray, at_rest: Any) -> np.ndarray:
    """cos θ of the lepton, in the frame where `at_rest` is at rest. NaN if it has no meaning."""
    with np.errstate(divide="ignore", invalid="ignore"):
        found = kinematics.decay_cosine(lepton, lepton + neutrino, at_rest)
    return np.where(np.isfinite(found), found.clip(-1, 1), np.nan)


class Bosons(NamedTuple):
    """The W bosons of completed events. An axis of draws may come before that of the events."""

    visible: Visible
    neutrinos: np.ndarray
    """(4, leptons, events)."""
    hadronic: np.ndarray | None = None
    """(4, 1, events), in place of the sum of the central jets."""

    def _beside(self, momenta: np.ndarray) -> np.ndarray:
        return momenta if self.neutrinos.ndim == 3 else momenta[:, :, None]

    def _pair(self) -> np.ndarray:
        leptonic = (self._beside(self.visible.leptons) + self.neutrinos).sum(axis=1, keepdims=True)
        return leptonic + (
            self._beside(self.visible.hadronic) if self.hadronic is None else self.hadronic
        )

    def pair_mass(self) -> np.ndarray:
        """m(WW)."""
        return kinematics.mass(self._pair())[0]

    def cosines(self, frame: Frame) -> np.ndarray:
        """cos θ of each lepton: the shape of `neutrinos` without its first axis."""
        at_rest: Any = AT_REST if frame == "lab" else self._pair()
        if frame == "partonic":
            at_rest = at_rest + self._beside(self.visible.jets[:, :2].sum(axis=1, keepdims=True))
        return cosine(self._beside(self.visible.leptons), self.neutrinos, at_rest)
