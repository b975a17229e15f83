"""Cuts on the hard process: those that a generator applies, or that a file's banner declares."""

from pydantic import Field

from polvbs.core.settings import Settings


class Cuts(Settings):
    """Parton-level cuts, in GeV. A lower limit of 0, or an upper limit left out, is no cut."""

    lepton_pt: float = Field(0, ge=0)
    """Least pT of each charged lepton."""
    lepton_eta: float | None = Field(None, gt=0)
    """Greatest |η| of each charged lepton."""
    missing_pt: float = Field(0, ge=0)
    """Least pT of the sum of the neutrinos."""
    jet_pt: float = Field(0, ge=0)
    """Least pT of each jet."""
    jet_eta: float | None = Field(None, gt=0)
    """Greatest |η| of each jet."""
    mjj: float = Field(0, ge=0)
    """Least mass of the two tagging jets."""
    delta_eta_jj: float = Field(0, ge=0)
    """Least |Δη| between the two tagging jets."""
    opposite_hemispheres: bool = False
    """Whether the tagging jets must have η of opposite signs, as with MadGraph's `deltaeta`."""
    delta_r_jj: float = Field(0, ge=0)
    """Least ΔR between two jets."""
    delta_r_jl: float = Field(0, ge=0)
    """Least ΔR between a jet and a charged lepton."""
    delta_r_ll: float = Field(0, ge=0)
    """Least ΔR between two charged leptons."""
    mll: float = Field(0, ge=0)
    """Least mass of two leptons of the same flavour and opposite charge."""
    mass_window: float | None = Field(None, gt=0)
    """Greatest distance of a decaying boson from its mass, in widths (MadGraph's `bwcutoff`)."""
