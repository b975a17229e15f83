"""Parquet files, with plain Arrow types that pyarrow and pandas read as they are."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import awkward as ak
import pyarrow.parquet as pq

from polvbs.events.table import Events
from polvbs.io.arrow import from_arrow, to_arrow
from polvbs.io.stamps import KEY, sample_from_json, sample_to_json
from polvbs.io.tables import ROWS, Table, library_errors


class ParquetTable(Table):
    format = "parquet"

    def __init__(self, path: Path) -> None:
        self.path = path
        with library_errors(path):
            self._file = pq.ParquetFile(path)
            self.count = self._file.metadata.num_rows
            self.names = self._file.schema_arrow.names
            text = (self._file.metadata.metadata or {}).get(KEY.encode())
            if text and "file" in self.names:
                self._file.close()
                self._file = pq.ParquetFile(path, read_dictionary=["file"])
        self.stored = text and sample_from_json(text, path)

    def close(self) -> None:
        self._file.close()

    def batches(self, names: Sequence[str]) -> Iterator[dict[str, ak.Array]]:
        with library_errors(self.path):
            batches = self._file.iter_batches(ROWS, columns=names)
            for batch in batches if self.count else [self._file.read(names)]:
                yield {name: from_arrow(batch[name]) for name in names}


def write_parquet(chunks: Iterable[Events], path: Path) -> None:
    """Write every column, and the last chunk's sample."""
    chunks = iter(chunks)
    events = next(chunks)
    schema = to_arrow(events[:0].data).schema
    options = {"use_dictionary": ["file"], "write_statistics": False, "store_schema": False}
    with pq.ParquetWriter(path, schema, compression="snappy", **options) as writer:
        for events in chain([events], chunks):  # noqa: B020
            if len(events):
                table = to_arrow(events.data)
                writer.write_table(table.select(schema.names).cast(schema), row_group_size=ROWS)
        writer.add_key_value_metadata({KEY: sample_to_json(events.sample)})
