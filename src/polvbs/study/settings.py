"""The study: everything that decides a result."""

from pathlib import Path

from pydantic import Field, PrivateAttr

from polvbs.core.settings import Settings
from polvbs.detector.settings import Detector
from polvbs.events.frames import Frame
from polvbs.events.selection import Selection
from polvbs.fit.settings import Fit
from polvbs.generate.settings import Generation
from polvbs.io.settings import Source
from polvbs.learn.settings import Training

FORMAT_VERSION = 1


class Study(Settings):
    """A polvbs study. Units are GeV and fb. Paths start from this file's folder."""

    format_version: int = Field(default=FORMAT_VERSION, ge=1)
    """The version of this file's format, by which later releases read it."""
    preset: str | None = Field(default=None, examples=["lee2018"])
    """A named set of values, for every key that this file leaves out."""
    title: str = "Longitudinal polarisation in same-sign WW scattering"
    """The heading of the report."""
    seed: int = Field(default=1, ge=0, lt=2**63)
    """Decides all random numbers: the same seed gives the same result."""
    frame: Frame = "ww"
    """The frame in which polarisation is defined."""
    generate: Generation = Field(default_factory=lambda: Generation.model_validate({}))
    samples: tuple[Source, ...] = ()
    detector: Detector = Detector()
    selection: Selection = Selection()
    tagger: Training = Training()
    fit: Fit = Fit()

    _folder: Path = PrivateAttr(default=Path())

    @property
    def folder(self) -> Path:
        """The folder that the study's relative paths start from."""
        return self._folder

    def with_covering_cuts(self) -> "Study":
        """A copy whose default generation cuts keep their margin below a looser selection."""
        cuts, usual, wanted = self.generate.cuts, Generation().cuts, Selection()
        loosened = {}
        for name in ("lepton_pt", "jet_pt", "mjj", "lepton_eta", "jet_eta"):
            ratio = getattr(self.selection, name) / getattr(wanted, name)
            looser = ratio > 1 if name.endswith("eta") else ratio < 1
            if looser and getattr(cuts, name) == getattr(usual, name):
                # The margin must grow: the softer the jets, the more of them are radiation.
                loosened[name] = ratio**2 * getattr(usual, name)
        generate = self.generate.model_copy(update={"cuts": cuts.model_copy(update=loosened)})
        return self.model_copy(update={"generate": generate})

    def in_folder(self, folder: Path) -> "Study":
        """A copy whose relative paths start from `folder`."""
        moved = self.model_copy()
        moved._folder = folder
        return moved
