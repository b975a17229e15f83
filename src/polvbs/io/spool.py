"""Chunks kept on disk, for formats whose first lines need facts that only the last chunk has."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from polvbs.events.table import Events, Sample


@contextmanager
def spooled(
    chunks: Iterable[Events], folder: Path, look: Callable[[Events], None]
) -> Iterator[tuple[Iterator[Events], Sample, int]]:
    """Let `look` see every chunk, then give them again, with the final sample and their count."""
    with tempfile.TemporaryFile(dir=folder) as file:
        held, stored, count = list[Events](), 0, 0
        for events in chunks:
            look(events)
            if held:
                pickle.dump(held.pop(), file, pickle.HIGHEST_PROTOCOL)
                stored += 1
            held.append(events)
            count += len(events)
        file.seek(0)

        def replay() -> Iterator[Events]:
            # The file has no name, so it holds only what was written just above.
            yield from (pickle.load(file) for _ in range(stored))
            yield held[0]

        yield replay(), held[0].sample, count
