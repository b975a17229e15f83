"""The selection of two same-sign leptons and two tagging jets among reconstructed objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import awkward as ak
import numpy as np
from pydantic import Field

from polvbs.core.errors import InputError
from polvbs.core.settings import Settings
from polvbs.events.objects import accepted, counted, flat, has_b_jet, padded
from polvbs.events.observables import Candidates, delta_eta_jj, mjj, mll
from polvbs.events.table import Events

_FLAVOUR_SUMS = {"e e": 22, "e mu": 24, "mu mu": 26}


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
    mll: float = Field(default=0, ge=0)
    """Least mass of the two leptons."""
    charge: Literal["both", "plus", "minus"] = "both"
    """The charge of the two leptons."""
    flavours: Literal["all", "e e", "e mu", "mu mu"] = "all"
    """The flavours of the two leptons, in either order."""
    third_lepton: bool = False
    """Whether to require one more lepton, of the other charge, as for a WZ control region."""
    b_jet: bool = False
    """Whether to require a b-tagged jet in place of the veto, as for a control region."""


@dataclass(frozen=True)
class Selected:
    """What a selection makes of a table of events."""

    steps: dict[str, np.ndarray]
    """For each cut in turn, which events pass it and all before it."""
    passed: np.ndarray
    candidates: Candidates
    """The objects of the events that pass."""


def _same_sign_pair(leptons: ak.Array, chosen: np.ndarray) -> np.ndarray:
    """Of the accepted leptons, the two of one charge in each event that has exactly one more."""
    negative = flat(leptons, "pdg") > 0
    minus, plus = (
        np.repeat(counted(leptons, chosen & side), ak.to_numpy(ak.num(leptons)))
        for side in (negative, ~negative)
    )
    return chosen & (minus + plus == 3) & (np.where(negative, minus, plus) == 2)


def _extra(events: Events, name: str, passed: np.ndarray) -> np.ndarray:
    if name not in events or not isinstance(events[name].type.content, ak.types.NumpyType):
        raise InputError(
            f"The events have no column '{name}' of one number an event. Add it to `columns` of "
            "each sample."
        )
    values = events.column(name)[passed]
    if not (finite := np.isfinite(values)).all():
        row = np.flatnonzero(passed)[finite.argmin()]
        raise InputError(
            f"Event {events['event'][row]} of {events['file'][row]} has "
            f"{values[finite.argmin()]} for {name}."
        )
    return values


def select(
    events: Events, selection: Selection, columns: Sequence[str] = (), keep_all: bool = False
) -> Selected:
    """Apply `selection` to events that have `leptons`, `jets` and `met`.

    The candidates take the named `columns` along. With `keep_all`, it only picks their objects.
    """
    s, fields = selection, ("pt", "eta", "phi", "mass")
    chosen = accepted(events["leptons"], s.lepton_pt, s.lepton_eta)
    if s.third_lepton:
        chosen = _same_sign_pair(events["leptons"], chosen)
    lepton_count, leptons = padded(events["leptons"], chosen, (*fields, "pdg"), 2)
    chosen = accepted(events["jets"], s.jet_pt, s.jet_eta)
    jet_count, jets = padded(events["jets"], chosen, fields, 2)
    met = np.zeros((4, 1, len(events)))
    met[[0, 2], 0] = [ak.to_numpy(events["met"][name]) for name in ("pt", "phi")]
    pt, eta, phi, mass = np.concatenate([leptons[:4], jets, met], axis=1)
    charges = -np.sign(leptons[4])
    candidates = Candidates(pt.T, eta.T, phi.T, mass.T, charges[0])

    several = "Three" if s.third_lepton else "Two"
    cuts = {
        "All events": np.ones(len(events), bool),
        f"{several} leptons, pT > {s.lepton_pt:g} GeV, |η| < {s.lepton_eta:g}": lepton_count == 2,
        "Same charge": charges[0] == charges[1],
    }
    if s.charge != "both":
        cuts[f"Charge {s.charge}"] = (charges[0] > 0) == (s.charge == "plus")
    if s.flavours != "all":
        cuts[f"Flavours {s.flavours}"] = abs(leptons[4]).sum(axis=0) == _FLAVOUR_SUMS[s.flavours]
    if s.mll:
        cuts[f"mll > {s.mll:g} GeV"] = mll(candidates) > s.mll
    cuts[f"Two jets, pT > {s.jet_pt:g} GeV, |η| < {s.jet_eta:g}"] = jet_count >= 2
    if s.b_veto or s.b_jet:
        found = has_b_jet(events["jets"])
        cuts["A b-tagged jet" if s.b_jet else "No b-tagged jet"] = found == s.b_jet
    if s.missing_pt:
        cuts[f"Missing pT > {s.missing_pt:g} GeV"] = pt[4] > s.missing_pt
    cuts[f"|Δηjj| > {s.delta_eta_jj:g}"] = delta_eta_jj(candidates) > s.delta_eta_jj
    cuts[f"mjj > {s.mjj:g} GeV"] = mjj(candidates) > s.mjj
    masks = np.logical_and.accumulate(list(cuts.values())) | keep_all
    passed = masks[-1]
    extra = {name: _extra(events, name, passed) for name in columns}
    return Selected(
        dict(zip(cuts, masks, strict=True)), passed, candidates.take(passed)._replace(extra=extra)
    )
