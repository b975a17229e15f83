"""One `[[samples]]` entry of a study: its files, and how to read them."""

import glob
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from polvbs.core.errors import InputError
from polvbs.core.settings import Settings
from polvbs.events.frames import Frame
from polvbs.events.table import Amplitude, Order, Polarisation


def _listed(value: Any) -> Any:
    values = value if isinstance(value, list | tuple) else [value]
    return [str(one) if isinstance(one, Path) else one for one in values]


Names = Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1)]


class Shift(Settings):
    """One side of a variation: what differs from the nominal sample."""

    weight: str | None = None
    """Replaces `weight`. The normalisation stays that of the nominal weights."""


class Variation(Settings):
    up: Shift
    down: Shift


class Source(Settings):
    """One sample: files of one process, or of data."""

    files: Names
    """A file, a pattern such as "ww/*.root", or a list of them, relative to the study file."""
    name: str | None = None
    """What the report calls it; by default, the name of its first file."""
    is_data: bool | None = None
    """Whether it is recorded data. NanoAOD without generator weights is data by default."""
    cross_section_fb: float | None = None
    """Overrides the files' own, and is needed where they have none."""
    sum_weights: float | None = Field(None, gt=0)
    """The sum of generator weights before any skim, where the files do not record it."""
    energy: float | None = Field(None, gt=0)
    """The collision energy in GeV."""
    polarisation: Polarisation | None = None
    """Set if all events are of one polarisation."""
    frame: Frame | None = None
    """The frame of `polarisation`, or of the files' polarisation weights."""
    amplitude: Amplitude | None = None
    """What made the sample: "resonant" (decay chains, MadSpin), "projected" or "full"."""
    order: Order | None = None
    """The coupling order: "ew", "qcd", "all" or "interference"."""
    allow_cut_off: bool = False
    """Whether to go on with the whole events of an LHE or HepMC file that ends early."""
    variations: dict[str, Variation] = Field(default={})
    """Systematic variations by name, each with `up` and `down`."""

    @property
    def label(self) -> str:
        return self.name or Path(self.files[0]).name

    def paths(self, folder: Path) -> list[Path]:
        """The files, each once, with the matches of a pattern in sorted order."""
        found: dict[Path, Path] = {}
        for entry in self.files:
            path = folder / Path(entry).expanduser()
            pattern = str(Path(entry).expanduser())
            matches = sorted(glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207
            paths = [path] if path.exists() else [folder / match for match in matches]
            if not paths:
                raise InputError(f"The sample '{self.label}' has no file {path}.")
            found |= {p.resolve(): p for p in paths if p.resolve() not in found}
        return list(found.values())
