"""The event table as one number a cell, named as `met.pt` and `jets[0].pt`, for CSV and pandas."""

import re
from collections import defaultdict
from collections.abc import Mapping

import awkward as ak
import numpy as np
import pyarrow as pa

from polvbs.core.errors import InputError
from polvbs.io.assembly import columns_of, lists, records

_WIDEST = 200
_NAME = re.compile(r"(.+?)\[(\d{1,3})\](?:\.(.+))?|(met|weights)\.(.+)")
_INTEGERS = ("pdg", "status", "mother1", "mother2", "colour", "anticolour", "process")
_TYPES = dict.fromkeys(_INTEGERS, np.int32) | {"event": np.int64, "number": np.uint64, "btag": bool}


def widths(data: ak.Array, so_far: Mapping[str, int] | None = None) -> dict[str, int]:
    """The longest list in each column of lists, here or `so_far`."""
    longest = {
        name: max(int(np.asarray(ak.num(values)).max(initial=1)), (so_far or {}).get(name, 0))
        for name, values in columns_of(data).items()
        if values.ndim > 1
    }
    for name, width in longest.items():
        if width > _WIDEST:
            raise InputError(f"'{name}' has lists of {width}; a flat table takes up to {_WIDEST}.")
    return longest


def _cells(name: str, values: ak.Array) -> dict[str, pa.Array]:
    if values.fields:
        inner = (_cells(f"{name}.{field}", values[field]) for field in values.fields)
        return {key: cells for one in inner for key, cells in one.items()}
    if values.ndim > 1:
        raise InputError(f"The column '{name}' is too deeply nested for a flat table.")
    return {name: ak.to_arrow(ak.to_packed(values), extensionarray=False, emptyarray_to=np.float64)}


def flattened(data: ak.Array, longest: Mapping[str, int]) -> pa.Table:
    """A column for each place in each list, with nulls past a list's end."""
    columns: dict[str, pa.Array] = {}
    for name, values in columns_of(data).items():
        if name not in longest:
            columns |= _cells(name, values)
            continue
        counts, content = np.asarray(ak.num(values)), _cells("", ak.flatten(values))
        for place in range(longest[name]):
            index = pa.array(np.cumsum(counts) - counts + place, mask=counts <= place)
            columns |= {f"{name}[{place}]{f}": cells.take(index) for f, cells in content.items()}
    return pa.table(columns)


def _typed(name: str, values: np.ndarray) -> np.ndarray:
    if name in _TYPES and np.isfinite(values).all():
        return values.astype(_TYPES[name])
    return values


def nested(batch: Mapping[str, ak.Array]) -> dict[str, ak.Array]:
    """The inverse of `flattened`. A place whose cells are all empty holds no object."""
    groups: dict[str, dict] = defaultdict(lambda: defaultdict(dict))
    for name, values in batch.items():
        match = _NAME.fullmatch(name)
        column, place, field = match.group(1, 2, 3) if match else (name, None, None)
        if match and match[4]:
            column, field = match.group(4, 5)
        groups[column][field][place and int(place)] = values
    table = {}
    for column, fields in groups.items():
        if len({frozenset(places) for places in fields.values()}) > 1:
            raise ValueError(f"some of the columns of '{column}' are missing")
        if None in next(iter(fields.values())):
            plain = {f: v[None] for f, v in fields.items()}
            if column in _TYPES:
                plain[None] = ak.Array(_typed(column, np.asarray(plain[None])))
            table[column] = plain[None] if None in plain else records(plain)
            continue
        places = sorted(next(iter(fields.values())))
        cells = {f: np.array([v[i] for i in places], float).T for f, v in fields.items()}
        present = ~np.all([np.isnan(values) for values in cells.values()], axis=0)
        content = {field: _typed(field, values[present]) for field, values in cells.items()}
        inner = ak.Array(content[None]) if None in content else records(content)
        table[column] = lists(inner, present.sum(axis=1))
    return table
