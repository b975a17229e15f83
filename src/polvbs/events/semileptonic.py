"""The selection of one lepton, two tagging jets and a hadronic W, and which jets are which.

Momenta here have the components (E, px, py, pz) first and the events last.
"""

from dataclasses import dataclass
from typing import NamedTuple

import awkward as ak
import numpy as np

from polvbs.events import kinematics
from polvbs.events.objects import accepted, has_b_jet, padded
from polvbs.events.selection import Selection
from polvbs.events.table import Events

_HADRONIC_MASS = 80.4
_MERGED_MASSES = 60.0, 110.0
_MOST_JETS = 6
_PAIRS = np.triu_indices(_MOST_JETS, 1)


class Assignment(NamedTuple):
    """The jets of each event in their roles. The momenta mean nothing where `found` is false."""

    found: np.ndarray
    tagging: np.ndarray
    """(4, 2, events): the forward jet and the backward one."""
    central: np.ndarray
    """(4, 2, events): the hadronic W's jets in falling pT, or each half of a merged one."""
    merged: np.ndarray


def assign_jets(jets: ak.Array, least_pt: float, greatest_eta: float) -> Assignment:
    """Take the most forward and most backward of the four hardest jets as tagging jets.

    Among the rest of the six hardest, the hadronic W is the pair, or the single jet of 60 to
    110 GeV, whose mass is nearest the W's.
    """
    chosen = accepted(jets, least_pt, greatest_eta)
    count, (pt, eta, phi, mass) = padded(jets, chosen, ("pt", "eta", "phi", "mass"), _MOST_JETS)
    momenta, each = np.array(kinematics.from_pt_eta_phi(pt, eta, phi, mass)), np.arange(len(jets))
    free = pt > 0
    ends = [np.where(free, side * eta, -np.inf)[:4].argmax(axis=0) for side in (1, -1)]
    free[ends, each] = False

    one, other = _PAIRS
    pair_mass = kinematics.mass(momenta[:, one] + momenta[:, other])
    massive = free & (mass > _MERGED_MASSES[0]) & (mass < _MERGED_MASSES[1])
    possible = np.concatenate([free[one] & free[other], massive])
    distance = np.abs(np.concatenate([pair_mass, mass]) - _HADRONIC_MASS)
    best = np.where(possible, distance, np.inf).argmin(axis=0)
    members = np.concatenate([_PAIRS, [np.arange(_MOST_JETS)] * 2], axis=1)[:, best]
    found = (count >= 3) & possible.any(axis=0)
    merged = found & (members[0] == members[1])
    central = momenta[:, members, each] * np.where(merged, 0.5, 1)
    return Assignment(found, momenta[:, ends, each], central, merged)


@dataclass(frozen=True)
class Semileptonic:
    """What the semi-leptonic selection makes of a table. Every array covers all its events."""

    steps: dict[str, np.ndarray]
    """For each cut in turn, which events pass it and all before it."""
    passed: np.ndarray
    jets: Assignment


def select_semileptonic(events: Events, selection: Selection) -> Semileptonic:
    """Apply `selection`, less its cuts on a lepton pair, to events with reconstructed objects."""
    s, leptons, all_jets = selection, events["leptons"], events["jets"]
    count, pdg = padded(leptons, accepted(leptons, s.lepton_pt, s.lepton_eta), ("pdg",), 1)
    jets = assign_jets(all_jets, s.jet_pt, s.jet_eta)
    forward, backward = np.where(jets.found, jets.tagging, 1).swapaxes(0, 1)
    cuts = {
        "All events": np.ones(len(events), bool),
        f"One lepton, pT > {s.lepton_pt:g} GeV, |η| < {s.lepton_eta:g}": count == 1,
        f"Tagging jets and a hadronic W, pT > {s.jet_pt:g} GeV, |η| < {s.jet_eta:g}": jets.found,
    }
    if s.charge != "both":
        cuts[f"Charge {s.charge}"] = (pdg[0, 0] < 0) == (s.charge == "plus")
    if s.b_veto or s.b_jet:
        found = has_b_jet(all_jets)
        cuts["A b-tagged jet" if s.b_jet else "No b-tagged jet"] = found == s.b_jet
    if s.missing_pt:
        cuts[f"Missing pT > {s.missing_pt:g} GeV"] = ak.to_numpy(events["met"]["pt"]) > s.missing_pt
    gap = kinematics.eta(forward) - kinematics.eta(backward)
    cuts[f"|Δηjj| > {s.delta_eta_jj:g}"] = gap > s.delta_eta_jj
    cuts[f"mjj > {s.mjj:g} GeV"] = kinematics.mass(forward + backward) > s.mjj
    masks = np.logical_and.accumulate(list(cuts.values()))
    return Semileptonic(dict(zip(cuts, masks, strict=True)), masks[-1], jets)
