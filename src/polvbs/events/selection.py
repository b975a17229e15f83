"""The selection of two same-sign leptons and two tagging jets among reconstructed objects."""

from dataclasses import dataclass

import awkward as ak
import numpy as np
from pydantic import Field

from polvbs.core.settings import Settings
from polvbs.events.observables import Candidates, delta_eta_jj, mjj
from polvbs.events.table import Events

B_VETO_PT, B_VETO_ETA = 20.0, 2.5


class Selection(Settings):
    """Cuts on reconstructed objects, in GeV. The defaults are those of Lee et al."""

    lepton_pt: float = Field(default=20, ge=0)
    """Least pT of a lepton. An event needs exactly two leptons, of the same charge."""
    lepton_eta: float = Field(default=2.4, gt=0)
    """Greatest |η| of a lepton."""
    jet_pt: float = Field(default=50, ge=0)
    """Least pT of a jet. The two hardest jets are the tagging jets."""
    jet_eta: float = Field(default=4.7, gt=0)
    """Greatest |η| of a jet."""
    b_veto: bool = True
    """Whether to reject events with a b-tagged jet of pT > 20 GeV and |η| < 2.5."""
    missing_pt: float = Field(default=0, ge=0)
    """Least missing pT."""
    delta_eta_jj: float = Field(default=2.5, ge=0)
    """Least |Δη| between the tagging jets."""
    mjj: float = Field(default=850, ge=0)
    """Least mass of the tagging jets."""


@dataclass(frozen=True)
class Selected:
    """What a selection makes of a table of events."""

    steps: dict[str, np.ndarray]
    """For each cut in turn, which events pass it and all before it."""
    passed: np.ndarray
    candidates: Candidates
    """The objects of the events that pass."""


def _accepted(objects: ak.Array, least_pt: float, greatest_eta: float) -> np.ndarray:
    """A mask over the objects of all events, one after another."""
    pt, eta = (ak.to_numpy(ak.flatten(objects[name])) for name in ("pt", "eta"))
    return (pt > least_pt) & (np.abs(eta) < greatest_eta)


def _count(objects: ak.Array, mask: np.ndarray) -> np.ndarray:
    owner = np.repeat(np.arange(len(objects)), ak.to_numpy(ak.num(objects)))
    return np.bincount(owner[mask], minlength=len(objects))


def _leading_two(
    objects: ak.Array, least_pt: float, greatest_eta: float, fields: tuple[str, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """How many objects each event has in acceptance, and (field, 2, events) of its first two.

    The values mean nothing in an event with fewer than two.
    """
    accepted = _accepted(objects, least_pt, greatest_eta)
    count = _count(objects, accepted)
    first = np.cumsum(count) - count
    flat = [ak.to_numpy(ak.flatten(objects[name]))[accepted] for name in fields]
    return count, np.pad(np.array(flat, float), [(0, 0), (0, 2)])[:, [first, first + 1]]


def select(events: Events, selection: Selection) -> Selected:
    """Apply `selection` to events that have `leptons`, `jets` and `met`."""
    s, fields = selection, ("pt", "eta", "phi", "mass")
    lepton_count, leptons = _leading_two(
        events["leptons"], s.lepton_pt, s.lepton_eta, (*fields, "pdg")
    )
    jet_count, jets = _leading_two(events["jets"], s.jet_pt, s.jet_eta, fields)
    met = np.zeros((4, 1, len(events)))
    met[[0, 2], 0] = [ak.to_numpy(events["met"][name]) for name in ("pt", "phi")]
    pt, eta, phi, mass = np.concatenate([leptons[:4], jets, met], axis=1)
    charges = -np.sign(leptons[4])
    candidates = Candidates(pt.T, eta.T, phi.T, mass.T, charges[0])

    cuts = {
        "All events": np.ones(len(events), bool),
        f"Two leptons, pT > {s.lepton_pt:g} GeV, |η| < {s.lepton_eta:g}": lepton_count == 2,
        "Same charge": charges[0] == charges[1],
        f"Two jets, pT > {s.jet_pt:g} GeV, |η| < {s.jet_eta:g}": jet_count >= 2,
    }
    if s.b_veto:
        tagged = ak.to_numpy(ak.flatten(events["jets"]["btag"])) != 0
        central = _accepted(events["jets"], B_VETO_PT, B_VETO_ETA)
        cuts["No b-tagged jet"] = _count(events["jets"], tagged & central) == 0
    if s.missing_pt:
        cuts[f"Missing pT > {s.missing_pt:g} GeV"] = pt[4] > s.missing_pt
    cuts[f"|Δηjj| > {s.delta_eta_jj:g}"] = delta_eta_jj(candidates) > s.delta_eta_jj
    cuts[f"mjj > {s.mjj:g} GeV"] = mjj(candidates) > s.mjj
    masks = np.logical_and.accumulate(list(cuts.values()))
    return Selected(dict(zip(cuts, masks, strict=True)), masks[-1], candidates.take(masks[-1]))
