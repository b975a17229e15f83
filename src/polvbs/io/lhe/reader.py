"""LHE files to the event table."""

import html
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from polvbs.core.chunks import Threads, usable_cores
from polvbs.core.errors import InputError
from polvbs.events.table import Events, Sample, numbers_from_content
from polvbs.io.assembly import lists, marking_last, positions, records
from polvbs.io.lhe import scanner
from polvbs.io.lhe.header import Header
from polvbs.io.lhe.splitting import Piece, pieces
from polvbs.io.named_weights import weight_columns
from polvbs.io.normalisation import Run, Tally, combined
from polvbs.io.streams import cut_off_note, line_at

_MOST_THREADS = 4
_MOST_WEIGHTS = 10_000


def _weight_name(piece: Piece, key: int, start: int) -> str:
    if key < 0:
        names = piece.header.weight_names
        return names[-key - 1] if -key <= len(names) else str(-key)
    quoted = bytes(piece.text[start - 1 : start + 500])
    return html.unescape(quoted[1:].partition(quoted[:1])[0].decode(errors="replace")).strip()


def _named_weights(piece: Piece, scan: scanner.Scan) -> dict[str, np.ndarray]:
    """The extra weights by name; NaN in an event that lacks one."""
    events, keys, starts = scan.extra_labels
    count = len(scan.trials)
    if not len(keys):
        return {}
    width = len(keys) // count
    regular = width * count == len(keys) and (
        (keys.reshape(count, width) == keys[:width]).all()
        and (events[::width] == np.arange(count)).all()
    )
    first, column = (np.arange(width), None) if regular else np.unique(keys, True, True)[1:]
    if len(first) > _MOST_WEIGHTS or len(first) * count > 1 << 26:
        raise InputError(f"{piece.header.path} names over {_MOST_WEIGHTS} different weights.")
    if regular:
        table = np.ascontiguousarray(scan.extra_values.reshape(count, width).T)
    else:
        table = np.full((len(first), count), np.nan)
        table[column, events] = scan.extra_values
    return {
        _weight_name(piece, keys[first[row]], starts[first[row]]): table[row]
        for row in np.argsort(first)
    }


def _parse(piece: Piece) -> tuple[Piece, scanner.Scan, dict[str, Any], dict[str, np.ndarray]]:
    text = np.frombuffer(piece.text, np.uint8)
    scan = scanner.scan(text)
    columns: dict[str, Any] = dict(
        zip(
            scanner.EVENT_INTEGERS + scanner.EVENT_REALS,
            (*scan.event_integers, *scan.event_reals),
            strict=True,
        )
    )
    names = scanner.PARTICLE_INTEGERS + scanner.PARTICLE_REALS
    fields = dict(zip(names, (*scan.particle_integers, *scan.particle_reals), strict=True))
    del fields["lifetime"]
    particles = lists(records(fields), columns.pop("count"))
    number = scan.numbers
    if not number.any():
        with np.errstate(over="ignore"):
            number = numbers_from_content(particles)
    first = {"number": number, "weight": columns.pop("weight"), "particles": particles}
    return piece, scan, first | columns, _named_weights(piece, scan)


def _fault(piece: Piece, scan: scanner.Scan, event: int) -> InputError:
    path = piece.header.path
    line = line_at(path, piece.offset + scan.position)
    shown = bytes(piece.text[scan.position : scan.position + 200]).split(b"\n")[0]
    words = " ".join(shown.decode(errors="replace").split())
    return InputError(
        f"{path}, line {line}, event {event} (counting from 0): {scanner.FAULTS[scan.fault]}. "
        f"The line reads {words!r}."
    )


def _sample(documents: dict[Header, Tally]) -> Sample:
    runs = [
        Run(f"document {index} of {header.path}", tally.count, header.sample(tally))
        for index, (header, tally) in enumerate(documents.items(), 1)
    ]
    try:
        return combined(runs)
    except InputError as conflict:
        total = sum(tally.total for tally in documents.values())
        return Sample(format="lhe", notes=(str(conflict),)).model_copy(
            update={"sum_weights": total}
        )


def read_lhe(path: Path, allow_cut_off: bool) -> Iterator[Events]:
    """The events in chunks. Only the last chunk's sample has the final normalisation."""
    documents: dict[Header, Tally] = {}
    names: list[str] | None = None
    notes: dict[str, None] = {}
    start, sample = 0, None
    parsed = Threads(min(usable_cores(), _MOST_THREADS))(_parse, pieces(path))
    for (piece, scan, columns, named), last in marking_last(parsed):
        count = len(scan.trials)
        if scan.fault:
            raise _fault(piece, scan, start + count)
        if piece.cut_off:
            notes[cut_off_note(path, start + count, allow_cut_off)] = None
        tally = documents.setdefault(piece.header, Tally())
        tally.add(columns["weight"])
        tally.trials += float(np.nansum(scan.trials))
        tally.cut_off |= piece.cut_off
        if not count and not last:
            continue
        names = list(named) if names is None else names
        for name in named.keys() - set(names):
            notes[f"The weight '{name}' is left out, since the first events lack it."] = None
        named = {name: named[name] if name in named else np.full(count, np.nan) for name in names}
        sample = _sample(documents) if last or sample is None else sample
        extra, sample_now = weight_columns(columns["weight"], named, sample)
        yield Events(
            records(positions(path, start, count) | columns | extra),
            sample_now.model_copy(update={"notes": (*sample_now.notes, *notes)}),
        )
        start += count
