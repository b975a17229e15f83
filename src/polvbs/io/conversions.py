"""The event table to and from awkward arrays and pandas data frames."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import awkward as ak
import pyarrow as pa

from polvbs.core.settings import parse
from polvbs.events.table import Events
from polvbs.io import flat
from polvbs.io.arrow import from_arrow
from polvbs.io.assembly import columns_of, leaf_names, records
from polvbs.io.decoding import Decoder
from polvbs.io.reading import gathered
from polvbs.io.settings import Layout
from polvbs.io.stamps import KEY, read_stamp, stamp_text, stamped_sample
from polvbs.io.tables import Table

_VECTORS = {"leptons": "Momentum4D", "jets": "Momentum4D", "met": "Momentum2D"}


class _InMemory(Table):
    def __init__(self, kind: str, data: ak.Array, stamp: str | None) -> None:
        self.path, self.format, self._data = Path(f"<{kind}>"), kind, data
        self.columns, self.names = data.fields, leaf_names(data)
        if stamp:
            self.stored = stamped_sample([read_stamp(stamp, self.path)], len(data), self.path)

    def batches(self, columns: Sequence[str]) -> Iterator[tuple[int, dict[str, ak.Array]]]:
        yield len(self._data), {name: self._data[name] for name in columns}

    def nested(self, batch: dict[str, ak.Array]) -> dict[str, ak.Array]:
        return flat.nested(batch) if self.format == "pandas" else batch

    def close(self) -> None:
        """Nothing is open."""

    def events(self, layout: dict[str, Any]) -> Events:
        decoder = Decoder(parse(Layout, layout, str(self.path)))
        return gathered(decoder.whole(decoder.table(self)))


def to_awkward(events: Events) -> ak.Array:
    """The records, with leptons, jets and met as `vector` momenta, and the sample in `attrs`."""
    from vector.backends.awkward import behavior

    columns = columns_of(events.data)
    for name, kind in _VECTORS.items():
        if name in columns:
            columns[name] = ak.with_name(columns[name], kind)
    attrs = {KEY: stamp_text(events.sample, len(events))}
    return ak.Array(records(columns, len(events)), behavior=behavior, attrs=attrs)


def _plain(values: ak.Array) -> ak.Array:
    return ak.with_name(values, None) if values.fields else values


def from_awkward(array: ak.Array, **layout: Any) -> Events:
    """Events from `to_awkward`, or from any records with the keywords that `read` takes."""
    data = ak.to_packed(
        records({name: _plain(values) for name, values in columns_of(array).items()})
    )
    return _InMemory("awkward", data, array.attrs.get(KEY)).events(layout)


def to_pandas(events: Events) -> Any:
    """One row an event, with columns such as `jets[0].pt`. The sample is kept in `attrs`."""
    frame = flat.flattened(events.data, flat.widths(events.data)).to_pandas()
    frame.attrs[KEY] = stamp_text(events.sample, len(events))
    return frame


def from_pandas(frame: Any, **layout: Any) -> Events:
    """Events from `to_pandas`, or from any data frame with the keywords that `read` takes."""
    columns = {str(name): from_arrow(pa.Array.from_pandas(frame[name])) for name in frame}
    return _InMemory("pandas", records(columns, len(frame)), frame.attrs.get(KEY)).events(layout)
