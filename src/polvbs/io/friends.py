"""Columns of some events, spread over one row for each event of the files that they came from."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from polvbs.events.table import Events, Sample
from polvbs.io.assembly import positions, records
from polvbs.io.inspection import count_events
from polvbs.io.settings import Source
from polvbs.io.tables import ROWS


def friend_chunks(
    chunks: Iterable[Events], columns: Sequence[str], source: Source, folder: Path, sample: Sample
) -> Iterator[Events]:
    """`file`, `event`, `passed` and the `columns`, which are NaN for an event not in `chunks`.

    `chunks` are what is left of the source's events, in their order.
    """

    def rows(path: Path, start: int, stop: int, events: Events | None = None) -> Events:
        passed = np.zeros(stop - start, bool)
        values = {name: np.full(stop - start, np.nan, np.float32) for name in columns}
        if events is not None:
            passed[events.column("event") - start] = True
            for name in columns:
                values[name][passed] = events.column(name)
        table = positions(path, start, stop - start) | {"passed": passed} | values
        return Events(records(table), sample)

    def gap(path: Path, start: int, stop: int) -> Iterator[Events]:
        return (rows(path, at, min(at + ROWS, stop)) for at in range(start, stop, ROWS))

    by_file = groupby(filter(len, chunks), lambda events: events["file"][0])
    file, own = next(by_file, (None, ()))
    for path in source.paths(folder):
        done = 0
        if str(path) == file:
            for events in own:
                first, last = events.column("event")[[0, -1]]
                yield from gap(path, done, first)
                yield rows(path, first, done := last + 1, events)
            file, own = next(by_file, (None, ()))
        yield from gap(path, done, count_events(path, source))
    yield rows(Path(), 0, 0)
