"""The event table to a file, in the format that its suffix names."""

from collections.abc import Iterable
from importlib import import_module
from itertools import chain
from pathlib import Path

from polvbs.core.errors import InputError
from polvbs.core.storage import atomic_path
from polvbs.events.table import Events

_WRITERS = {
    ".parquet": ("parquet", "write_parquet"),
    ".root": ("root", "write_root"),
    ".csv": ("csv", "write_csv"),
    ".lhe": ("lhe.writer", "write_lhe"),
    ".lhe.gz": ("lhe.writer", "write_lhe"),
}


def check_output(path: Path | str) -> str:
    """The suffix of `path`, which must be one that `write` knows."""
    for suffix in _WRITERS:
        if str(path).lower().endswith(suffix):
            return suffix
    raise InputError(f"Cannot tell what to write to {path}: end it in {', '.join(_WRITERS)}.")


def write(events: Events | Iterable[Events], path: Path | str) -> None:
    """Write a table, or stream its chunks. The file appears only once it is whole."""
    module, function = _WRITERS[check_output(path)]
    writer = getattr(import_module(f"polvbs.io.{module}"), function)
    chunks = iter([events] if isinstance(events, Events) else events)
    with atomic_path(Path(path)) as partial:
        # The first chunk sets the columns, and an empty one may lack some.
        first = None
        for first in chunks:
            if len(first):
                break
        if first is None:
            raise InputError(f"There are no events to write to {path}.")
        rest = (one if len(one) else Events(first.data[:0], one.sample) for one in chunks)
        writer(chain([first], rest), partial)
