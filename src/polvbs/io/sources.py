"""A study's sample as one table, rightly normalised."""

from pathlib import Path
from typing import Literal

from polvbs.events.table import Events, concatenate
from polvbs.io.normalisation import Run, combined
from polvbs.io.reading import read
from polvbs.io.settings import Source

_DECLARED = {
    "is_data", "cross_section_fb", "energy", "polarisation", "frame", "amplitude", "order",
}  # fmt: skip


def read_source(
    source: Source, folder: Path, variation: tuple[str, Literal["up", "down"]] | None = None
) -> Events:
    """All the events of a sample, with what was dropped counted in `sample.notes`."""
    declared = source.model_dump(include=_DECLARED, exclude_none=True)
    if source.cross_section_fb is not None:
        declared |= {"error_fb": None, "cross_section_source": "the study file"}
    paths = source.paths(folder)
    tables = [read(p, allow_cut_off=source.allow_cut_off).with_sample(**declared) for p in paths]
    sample = combined([Run(str(p), len(t), t.sample) for p, t in zip(paths, tables, strict=True)])
    return Events(concatenate(tables).data, sample)
