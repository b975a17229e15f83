"""Awkward arrays to and from plain Arrow arrays, with no option or extension types."""

import awkward as ak
import numpy as np
import pyarrow as pa

from polvbs.io.assembly import lists, records


def from_arrow(array: pa.Array | pa.ChunkedArray) -> ak.Array:
    """A null number becomes NaN, a null list an empty one, and a null text an empty one."""
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if isinstance(array, pa.ExtensionArray):
        return from_arrow(array.storage)
    if isinstance(array, pa.ListArray | pa.LargeListArray) and len(array) and not array.null_count:
        # A batch may be a slice, whose `values` would be those of all the slices.
        offsets, content = array.offsets.to_numpy(), from_arrow(array.flatten()).layout
        index = ak.index.Index(offsets - offsets[0] if offsets[0] else offsets)
        return ak.Array(ak.contents.ListOffsetArray(index, content))
    if isinstance(array, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        counts = array.value_lengths()
        counts = counts.fill_null(0) if counts.null_count else counts
        return lists(from_arrow(array.flatten()), counts.to_numpy())
    if isinstance(array, pa.StructArray):
        fields = zip(array.type, array.flatten(), strict=True)
        return records({field.name: from_arrow(child) for field, child in fields}, len(array))
    if isinstance(array, pa.DictionaryArray) and not array.null_count:
        index = ak.index.Index64(array.indices.to_numpy().astype(np.int64))
        return ak.Array(ak.contents.IndexedArray(index, from_arrow(array.dictionary).layout))
    if pa.types.is_null(array.type):
        return ak.Array(np.full(len(array), np.nan))
    if pa.types.is_boolean(array.type) and array.null_count:
        array = array.cast(pa.float64())
    if pa.types.is_primitive(array.type) and not pa.types.is_temporal(array.type):
        return ak.Array(array.to_numpy(zero_copy_only=False))
    text = array.cast(pa.large_string()).fill_null("")
    return ak.drop_none(ak.from_arrow(text))


def to_arrow(data: ak.Array) -> pa.Table:
    """A table with one column for each field."""
    return ak.to_arrow_table(ak.to_packed(data), extensionarray=False, emptyarray_to=np.float64)


def leaves(name: str, kind: pa.DataType, in_list: str = "") -> list[tuple[str, pa.DataType]]:
    """The dotted name and the type of each innermost field of a column."""
    if isinstance(kind, pa.BaseExtensionType):
        return leaves(name, kind.storage_type, in_list)
    if isinstance(kind, pa.StructType):
        return [leaf for f in kind for leaf in leaves(f"{name}.{f.name}", f.type, in_list)]
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return leaves(name + in_list, kind.value_type, in_list)
    return [(name, kind)]
