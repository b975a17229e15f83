"""Parquet files, with plain Arrow types that pyarrow and pandas read as they are."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import awkward as ak
import pyarrow as pa
import pyarrow.parquet as pq

from polvbs.events.table import Events
from polvbs.io.arrow import from_arrow, leaves, to_arrow
from polvbs.io.stamps import KEY, read_stamp, stamp_text, stamped_sample
from polvbs.io.tables import ROWS, Table, library_errors

_STREAMING = {"pre_buffer": False, "buffer_size": 1 << 23}
"""By default, pyarrow keeps all the bytes that it has read."""


class ParquetTable(Table):
    format = "parquet"

    def __init__(self, path: Path) -> None:
        self.path = path
        with library_errors(path, " in its index"):
            self._file = pq.ParquetFile(path, **_STREAMING)
            metadata, schema = self._file.metadata, self._file.schema_arrow
            self.columns = schema.names
            self.names = [name for field in schema for name, _ in leaves(field.name, field.type)]
            if text := (metadata.metadata or {}).get(KEY.encode()):
                self.stored = stamped_sample([read_stamp(text, path)], metadata.num_rows, path)
            if text and "file" in self.columns:
                self._file.close()
                self._file = pq.ParquetFile(
                    path, metadata=metadata, read_dictionary=["file"], **_STREAMING
                )

    def close(self) -> None:
        self._file.close()

    def batches(self, columns: Sequence[str]) -> Iterator[tuple[int, dict[str, ak.Array]]]:
        start, empty = 0, not self._file.metadata.num_rows
        batches = self._file.iter_batches(ROWS, columns=columns)
        while True:
            with library_errors(self.path, f" after event {start}"):
                batch = self._file.read(columns) if empty else next(batches, None)
                if batch is None:
                    return
                arrays = {name: from_arrow(batch[name]) for name in columns}
            yield len(batch), arrays
            start += len(batch)
            if empty:
                return


def write_parquet(chunks: Iterable[Events], path: Path) -> None:
    """Write every column, and the last chunk's sample."""
    chunks = iter(chunks)
    events, count = next(chunks), 0
    schema = to_arrow(events[:0].data).schema
    paths = [leaf for field in schema for leaf in leaves(field.name, field.type, ".list.element")]
    # Momenta hardly compress, and trying halves the speed.
    codecs = {name: "none" if pa.types.is_float64(kind) else "snappy" for name, kind in paths}
    options = {"use_dictionary": ["file"], "write_statistics": False, "store_schema": False}
    with pq.ParquetWriter(path, schema, compression=codecs, **options) as writer:
        for events in chain([events], chunks):  # noqa: B020
            if len(events):
                table = to_arrow(events.data).select(schema.names)
                writer.write_table(table.cast(schema), row_group_size=ROWS)
                count += len(events)
        writer.add_key_value_metadata({KEY: stamp_text(events.sample, count)})
