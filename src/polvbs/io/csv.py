"""CSV files, as programs and spreadsheets save them."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from polvbs.core.errors import InputError
from polvbs.events.table import Events
from polvbs.io import flat
from polvbs.io.arrow import from_arrow
from polvbs.io.spool import spooled
from polvbs.io.stamps import read_stamp, stamp_text, stamped_sample
from polvbs.io.streams import head_of, open_bytes
from polvbs.io.tables import Table, library_errors

_STAMP = "polvbs_sample"
_NUMBER = r"(?i)^([-+]?((\d+[.,]?\d*|[.,]\d+)([ed][-+]?\d+)?|nan|inf(inity)?)|true|false|0x\w+)$"
_SPELLINGS = {"(?i)^true$": "1", "(?i)^false$": "0", "(?i)d": "e"}
_BLOCK = 1 << 24
_TITLE_LINES = 30


def _header(path: Path) -> tuple[int, str, list[str]]:
    """How many lines precede the header, its delimiter and its names: the line with most words."""
    head = head_of(path, 1 << 20).splitlines()[:_TITLE_LINES]
    try:
        lines = [line.decode("utf-8-sig") for line in head]
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV in UTF-8.") from error
    options = [
        (skipped, delimiter, [cell.strip() for cell in cells])
        for skipped, line in enumerate(lines)
        for delimiter in ",;\t"
        for cells in csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True)
    ]

    def words(cells: list[str]) -> int:
        return sum(bool(re.match(r"#? ?[^\W\d]", c)) and not re.match(_NUMBER, c) for c in cells)

    skipped, delimiter, names = max(options, key=lambda option: words(option[2]))
    if words(names) < max(2, len(list(filter(None, names))) / 2):
        raise InputError(f"{path} is not a table of events: no line of it names its columns.")
    names[0] = names[0].lstrip("# ")
    if twice := [name for name in set(names) - {""} if names.count(name) > 1]:
        raise InputError(f"{path}, line {skipped + 1}: two columns are named '{min(twice)}'.")
    return skipped, delimiter, names


class CsvTable(Table):
    format = "csv"

    def __init__(self, path: Path) -> None:
        self.path = path
        self._skipped, self._delimiter, self._header = _header(path)
        self.columns = self.names = [name for name in self._header if name not in ("", _STAMP)]
        self._is_text: dict[str, bool] = {"file": True}
        self._decimal_marks: set[str] = set()
        if _STAMP in self._header:
            count, texts = 0, []
            for cells in self._cells([_STAMP]):
                count += len(cells)
                texts += cells[_STAMP].drop_null().to_pylist()
            if texts:
                self.stored = stamped_sample([read_stamp(t, path) for t in texts], count, path)

    def close(self) -> None:
        """Each pass opens the file for itself."""

    def _cells(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Some columns as text, null where blank, and without the rows that are wholly blank."""
        ragged = []

        def on_ragged(row: Any) -> str:
            if not row.text.strip(f' "{self._delimiter}') or row.text.startswith("#"):
                return "skip"
            ragged.append(row)
            return "error"

        names = [name or f" {place}" for place, name in enumerate(self._header)]
        with library_errors(self.path), open_bytes(self.path) as file:
            try:
                reader = pyarrow.csv.open_csv(
                    file,
                    pyarrow.csv.ReadOptions(
                        use_threads=False,
                        block_size=_BLOCK,
                        skip_rows=self._skipped + 1,
                        column_names=names,
                    ),
                    pyarrow.csv.ParseOptions(
                        delimiter=self._delimiter, invalid_row_handler=on_ragged
                    ),
                    pyarrow.csv.ConvertOptions(
                        column_types=dict.fromkeys(names, pa.string()),
                        null_values=["", "NA", "N/A", "#N/A", "NULL", "null"],
                        strings_can_be_null=True,
                    ),
                )
                for batch in reader:
                    filled = np.any([cells.is_valid() for cells in batch.columns], axis=0)
                    yield pa.table(batch if filled.all() else batch.filter(filled)).select(columns)
            except pa.ArrowInvalid as error:
                if ragged:
                    raise InputError(
                        f"{self.path}, line {ragged[0].number}: it has {ragged[0].actual_columns} "
                        f"cells, but the header has {len(names)}. Is the file cut off?"
                    ) from error
                if "UTF8" in str(error):
                    raise InputError(f"{self.path} is not UTF-8 text; save it so.") from error
                if "Empty CSV" not in str(error):
                    raise

    def _numbers(self, name: str, cells: pa.Array, start: int) -> pa.Array:
        """A column's numbers, or its text if most of its first cells are no numbers."""
        if self._is_text.get(name):
            return cells
        if self._delimiter != ",":
            self._decimal_marks |= {
                m
                for m in ".,"
                if pc.any(pc.match_substring_regex(cells, rf"^\W*\d+[{m}]\d")).as_py()
            }
            if len(self._decimal_marks) > 1:
                raise InputError(
                    f"{self.path}, column '{name}': the numbers use both a point and a comma, so "
                    "one of them may group thousands. Save them without grouping."
                )
            cells = pc.replace_substring(cells, ",", ".")
        kind = pa.uint64() if name == "number" and "file" in self.columns else pa.float64()
        try:
            numbers = cells.cast(kind)
        except pa.ArrowInvalid:
            cells = pc.utf8_trim_whitespace(pc.replace_substring(cells, "−", "-"))
            cells = pc.if_else(pc.equal(cells, ""), None, cells)
            good = pc.and_not(
                pc.match_substring_regex(cells, _NUMBER), pc.match_substring(cells, ",")
            )
            if self._is_text.setdefault(name, (pc.mean(good).as_py() or 1e-9) < 0.5):
                return cells
            if (row := pc.index(good, False).as_py()) >= 0:
                raise InputError(
                    f"{self.path}, event {start + row} (counting from 0), column '{name}': "
                    f"{cells[row].as_py()[:40]!r} is not a number."
                ) from None
            for pattern, meaning in _SPELLINGS.items() if kind == pa.float64() else ():
                cells = pc.replace_substring_regex(cells, pattern, meaning)
            numbers = cells.cast(kind)
        self._is_text[name] = False
        return numbers

    def batches(self, columns: Sequence[str]) -> Iterator[tuple[int, dict[str, ak.Array]]]:
        start = 0
        for cells in filter(len, self._cells(columns)):
            with library_errors(self.path, f" after event {start}"):
                batch = {n: from_arrow(self._numbers(n, cells[n].chunk(0), start)) for n in columns}
            yield len(cells), batch
            start += len(cells)
        if not start:
            yield 0, {name: ak.Array(np.empty(0)) for name in columns}

    def nested(self, batch: dict[str, ak.Array]) -> dict[str, ak.Array]:
        return flat.nested(batch)


def _for_spreadsheets(name: str, cells: pa.ChunkedArray) -> pa.Array:
    if name == "number":
        # A spreadsheet would round a 20-digit integer, and with it change the event's fold.
        return pa.array([f"0x{number:016x}" for number in cells.to_pylist()], pa.string())
    if name == "file":
        # And it would run a name such as =1+1.
        return pc.replace_substring_regex(cells, "^([-=+@])", r"./\1")
    exact = pa.types.is_float32(cells.type) or pa.types.is_boolean(cells.type)
    return cells.cast(pa.float64()) if exact else cells


def write_csv(chunks: Iterable[Events], path: Path) -> None:
    """Write one row an event. The first row's last cell holds the sample."""
    longest: dict[str, int] = {}

    def measure(events: Events) -> None:
        longest.update(flat.widths(events.data, longest))

    with spooled(chunks, path.parent, measure) as (again, sample, count), path.open("wb") as file:
        stamp, names = [stamp_text(sample, count)], None
        for events in again:
            table = flat.flattened(events.data, longest)
            options = pyarrow.csv.WriteOptions(include_header=names is None)
            names = names or table.column_names
            cells = {name: _for_spreadsheets(name, table[name]) for name in names}
            cells[_STAMP] = pa.array((stamp + [None] * len(table))[: len(table)], pa.string())
            pyarrow.csv.write_csv(pa.table(cells), file, options)
            stamp = [] if len(table) else stamp
