"""The study's `[detector]` table."""

import re
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator, model_validator

from polvbs.core.settings import Settings

STOCK_CARDS = ("cms", "atlas")
Response = Literal["fast_cms", "fast_atlas", "fast", "delphes", "none"]
VARIATIONS = (
    "jet_energy_scale_up",
    "jet_energy_scale_down",
    "jet_energy_resolution_up",
    "missing_momentum_up",
)
Collection = Literal["Electron", "Muon", "Jet", "MissingET"]


class Chain(Settings):
    """How Pythia 8 and Delphes run, for the response delphes."""

    card: str = "cms"
    """cms or atlas for the card that comes with Delphes, or the path of your own."""
    jet_radius: float | None = Field(default=None, gt=0, le=2, examples=[0.4])
    """R of the card's FastJetFinder. By default 0.4 in a stock card, and as it is in your own."""
    branches: dict[Collection, str] | None = Field(default=None, examples=[{"Jet": "JetPUPPI"}])
    """The branch that your card writes in place of Electron, Muon, Jet or MissingET."""
    pythia: tuple[str, ...] = Field(default=(), examples=[["PartonLevel:MPI = on"]])
    """Pythia commands, after ours: dipole recoil on, multi-parton interactions off."""
    program: str = "DelphesPythia8"
    """The program: a name on PATH, or a path."""

    @field_validator("pythia")
    @classmethod
    def _commands_load_no_code(cls, commands: tuple[str, ...]) -> tuple[str, ...]:
        """A stored model holds them, and opening one must run nothing that its author chose."""
        for command in commands:
            if not re.fullmatch(r" *\w+:[\w:]+ *=[ -~]+", command) or "plugin" in command.lower():
                raise ValueError(f"'{command}' is no setting like 'PartonLevel:MPI = on'")
        return commands

    @field_validator("branches")
    @classmethod
    def _names_are_plain(cls, branches: dict[str, str] | None) -> dict[str, str] | None:
        if any(not name.isidentifier() for name in (branches or {}).values()):
            raise ValueError("a branch's name has only letters, digits and underscores")
        return branches


class Uncertainties(Settings):
    """The size of each variation of the reconstructed objects. 0 leaves one out."""

    jet_energy_scale: float = Field(default=0.02, ge=0, le=0.5)
    """The relative shift of every jet's pT."""
    jet_energy_resolution: float = Field(default=0.03, ge=0, le=0.5)
    """The relative width of a further smearing of each jet's pT."""
    missing_momentum: float = Field(default=5, ge=0, le=100)
    """The width in GeV of a further smearing of each component of the missing momentum."""


class Detector(Settings):
    """What turns partons into reconstructed objects. Events that have them keep their own."""

    response: Response = "fast_cms"
    """fast_cms and fast_atlas are derived from Pythia 8 and Delphes, and fast is one that you have
    derived. delphes runs those programs. none gives the partons as they are."""
    file: str | None = Field(default=None, examples=["my_detector.npz"])
    """For the response fast: what `polvbs detector derive` wrote."""
    delphes: Chain = Chain()
    uncertainties: Uncertainties = Uncertainties()

    @model_validator(mode="after")
    def _keys_suit_the_response(self) -> "Detector":
        if (self.response == "fast") != (self.file is not None):
            raise ValueError('file goes with response = "fast", and that response needs a file')
        if self.response != "delphes" and self.delphes != Chain():
            raise ValueError('the table delphes has an effect only with response = "delphes"')
        return self

    def in_folder(self, folder: Path) -> "Detector":
        """A copy whose relative paths have been joined to `folder`."""

        def found(path: str) -> str:
            return str((folder / Path(path).expanduser()).absolute())

        chain = self.delphes
        paths = {} if chain.card in STOCK_CARDS else {"card": found(chain.card)}
        if Path(chain.program).name != chain.program:
            paths["program"] = found(chain.program)
        file = self.file and found(self.file)
        return self.model_copy(update={"file": file, "delphes": chain.model_copy(update=paths)})
