"""Parquet files, with plain Arrow types that pyarrow and pandas read as they are."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import awkward as ak
import pyarrow as pa
import pyarrow.parquet as pq

from polvbs.core.chunks import reading_threads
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
        with library_errors(path, " in its index"), pq.ParquetFile(path) as file:
            self._metadata, schema = file.metadata, file.schema_arrow
            self.columns = schema.names
            self.names = [name for field in schema for name, _ in leaves(field.name, field.type)]
            if text := (self._metadata.metadata or {}).get(KEY.encode()):
                self.stored = stamped_sample([read_stamp(text, path)], file.metadata.num_rows, path)

    def close(self) -> None:
        """No file stays open: each reading thread has its own."""

    def _open(self) -> pq.ParquetFile:
        repeated = ["file"] if self.stored and "file" in self.columns else None
        return pq.ParquetFile(
            self.path, metadata=self._metadata, read_dictionary=repeated, **_STREAMING
        )

    def _decoded(self, columns: Sequence[str]) -> Iterator[pa.Table | pa.RecordBatch]:
        """Row groups side by side, since pyarrow gives a nested column only one thread."""
        sizes = [self._metadata.row_group(i).num_rows for i in range(self._metadata.num_row_groups)]
        if max(sizes, default=0) > ROWS:
            with self._open() as file:
                yield from file.iter_batches(ROWS, columns=columns)
            return
        step = ROWS // max([1, *sizes])
        spans = [range(i, min(i + step, len(sizes))) for i in range(0, len(sizes) or 1, step)]

        def decode(groups: range) -> pa.Table:
            with self._open() as file:
                return file.read_row_groups(groups, columns, use_threads=len(spans) == 1)

        yield from reading_threads()(decode, spans)

    def batches(self, columns: Sequence[str]) -> Iterator[tuple[int, dict[str, ak.Array]]]:
        start, batches = 0, self._decoded(columns)
        while True:
            with library_errors(self.path, f" after event {start}"):
                if (batch := next(batches, None)) is None:
                    return
                arrays = {name: from_arrow(batch[name]) for name in columns}
            yield len(batch), arrays
            start += len(batch)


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
