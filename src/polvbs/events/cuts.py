"""Cuts on the hard process: those that a generator applies, or that a file's banner declares."""

import math
from collections.abc import Sequence
from typing import Any

from pydantic import Field, field_validator

from polvbs.core.settings import Settings


class Cuts(Settings):
    """Parton-level cuts, in GeV. A lower limit of 0, or an upper limit of inf or None, is no cut.

    The tagging jets are the most forward and the most backward one.
    """

    lepton_pt: float = Field(default=0, ge=0)
    """Least pT of each charged lepton."""
    lepton_eta: float | None = Field(default=None, gt=0)
    """Greatest |η| of each charged lepton."""
    missing_pt: float = Field(default=0, ge=0)
    """Least pT of the sum of the neutrinos."""
    jet_pt: float = Field(default=0, ge=0)
    """Least pT of each jet."""
    jet_eta: float | None = Field(default=None, gt=0)
    """Greatest |η| of each jet."""
    mjj: float = Field(default=0, ge=0)
    """Least mass of the two tagging jets."""
    delta_eta_jj: float = Field(default=0, ge=0)
    """Least |Δη| between the two tagging jets."""
    opposite_hemispheres: bool = False
    """Whether the tagging jets must have η of opposite signs, as with MadGraph's `deltaeta`."""
    delta_r_jj: float = Field(default=0, ge=0)
    """Least ΔR between two jets."""
    delta_r_jl: float = Field(default=0, ge=0)
    """Least ΔR between a jet and a charged lepton."""
    delta_r_ll: float = Field(default=0, ge=0)
    """Least ΔR between two charged leptons."""
    mll: float = Field(default=0, ge=0)
    """Least mass of two leptons of the same flavour and opposite charge."""
    mass_window: float | None = Field(default=None, gt=0, examples=[15])
    """Greatest distance of a decaying boson from its mass, in widths (MadGraph's `bwcutoff`)."""
    decay_jets: bool = True
    """Whether quarks from a boson's decay count as jets. MadGraph calls this `cut_decays`."""

    @field_validator("lepton_eta", "jet_eta", "mass_window", mode="before")
    @classmethod
    def _infinity_is_no_limit(cls, value: Any) -> Any:
        return None if value == math.inf else value


def tightest(cuts: Sequence[Cuts]) -> Cuts:
    """The cuts that describe the phase space common to all of these."""
    chosen = {}
    for name, field in Cuts.model_fields.items():
        values = [value for each in cuts if (value := getattr(each, name)) is not None]
        chosen[name] = (min if field.default is None else max)(values, default=None)
    return Cuts.model_validate(chosen)
