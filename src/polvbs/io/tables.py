"""What ROOT, Parquet and CSV files have in common: named columns, read in batches."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import awkward as ak

from polvbs.core.errors import InputError
from polvbs.events.table import Sample

ROWS = 1 << 17
"""The most events in a batch."""


class Table(ABC):
    """An open file of named columns."""

    path: Path
    format: str
    names: list[str]
    stored: Sample | None = None
    """The sample, if polvbs wrote the file."""

    @abstractmethod
    def batches(self, names: Sequence[str]) -> Iterator[dict[str, ak.Array]]:
        """Some columns, in at least one batch, which is empty for an empty file."""

    @abstractmethod
    def close(self) -> None: ...


@contextmanager
def library_errors(path: Path) -> Iterator[None]:
    """Blame the file for a reading library's error, which on damaged bytes can be of any type."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"{path} is cut off or corrupt: {cause}") from error
