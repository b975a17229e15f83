"""Any file of events to the event table, told apart by content."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from polvbs.core.errors import InputError
from polvbs.events.table import Events, concatenate
from polvbs.io.assembly import positions, records
from polvbs.io.streams import kind_of


def read_chunks(path: Path | str, *, allow_cut_off: bool = False) -> Iterator[Events]:
    """The events of a file in bounded memory. The last chunk's sample is the final one."""
    path = Path(path)
    kind = kind_of(path)
    if kind == "lhe":
        from polvbs.io.lhe.reader import read_lhe

        yield from read_lhe(path, allow_cut_off)
        return
    from polvbs.io.parquet import ParquetTable

    with closing(ParquetTable(path)) as table:
        if not table.stored:
            raise InputError(f"{path} was not written by polvbs.")
        start = 0
        for batch in table.batches(table.names):
            count = len(batch["weight"])
            if "particles" in batch or "leptons" in batch:
                batch |= positions(path, start, count)
            yield Events(records(batch), table.stored.model_copy(update={"format": "parquet"}))
            start += count


def read(path: Path | str, *, allow_cut_off: bool = False) -> Events:
    """All the events of a file."""
    return concatenate(list(read_chunks(path, allow_cut_off=allow_cut_off)))
