"""The compiled parser of <event> blocks."""

from typing import NamedTuple

import numpy as np

from polvbs.core.compiled import kernel
from polvbs.io.text import (
    APOSTROPHE,
    END,
    MINUS,
    NEWLINE,
    NINE,
    OPEN,
    PLUS,
    QUOTE,
    RETURN,
    SPACE,
    TAB,
    ZERO,
    at,
    find,
    helper,
    real,
    word,
)

EVENT_INTEGERS = ("count", "process")
EVENT_REALS = ("weight", "scale", "alpha_em", "alpha_s")
PARTICLE_INTEGERS = ("pdg", "status", "mother1", "mother2", "colour", "anticolour")
PARTICLE_REALS = ("px", "py", "pz", "E", "mass", "lifetime", "spin")

(_FINE, _EVENT_LINE, _PARTICLE, _FEWER, _MORE, _UNCLOSED, _UNOPENED, _WEIGHT, _BINARY, _GROUP) = (
    range(10)
)
FAULTS = {
    _EVENT_LINE: "its first line is not two integers and four finite numbers",
    _PARTICLE: "a particle's line is not six integers and seven finite numbers",
    _FEWER: "it has fewer particles than its first line declares",
    _MORE: "it has more particles than its first line declares",
    _UNCLOSED: "it has no closing </event>",
    _UNOPENED: "it has no opening <event>",
    _WEIGHT: "an extra weight is not a number between whole tags",
    _BINARY: "it holds binary data",
    _GROUP: "it is in an <eventgroup> of fixed-order counter-events, which cannot be analysed",
}


_EVENT, _END_EVENT, _EVENT_GROUP = word(b"<event"), word(b"</event"), word(b"<eventgroup")
_WGT, _NAMED_WEIGHT, _WEIGHTS = word(b"<wgt"), word(b"<weight"), word(b"<weights")
_COMMENT, _END_COMMENT = word(b"<!--"), word(b"-->")
_ID, _NAME, _TRIALS, _NUMBER = map(word, (b"id", b"name", b"trials", b"polvbs_number"))
_HASH, _CLOSE, _EQUALS = b"#>="


class Scan(NamedTuple):
    """What `scan` found. Tables have one row a field, in the order of the names above."""

    fault: int
    """A key of `FAULTS`, or 0. After a fault, the tables hold the events before it."""
    position: int
    event_integers: np.ndarray
    event_reals: np.ndarray
    trials: np.ndarray
    """Sherpa's count of attempts for each event; 0 where it gives none."""
    numbers: np.ndarray
    """The persistent numbers that polvbs writes; 0 where there is none."""
    particle_integers: np.ndarray
    particle_reals: np.ndarray
    extra_values: np.ndarray
    extra_labels: np.ndarray
    """Each extra weight's event, key, and start of name. Unnamed, its key is −1 − its place."""


@helper
def _starts(text: np.ndarray, i: int, tag: np.ndarray) -> bool:
    k = 0
    while k < len(tag) and at(text, i + k) == tag[k]:
        k += 1
    return k == len(tag)


@helper
def _is_tag(text: np.ndarray, i: int, tag: np.ndarray) -> bool:
    after = at(text, i + len(tag))
    return (after <= SPACE or after == _CLOSE) and _starts(text, i, tag)


@helper
def _skip_space(text: np.ndarray, i: int) -> int:
    while 0 < at(text, i) <= SPACE:
        i += 1
    return i


@helper
def _next_line(text: np.ndarray, i: int) -> int:
    """The start of the next line that is neither blank nor a comment."""
    i = _skip_space(text, i)
    while at(text, i) == _HASH:
        i = _skip_space(text, find(text, i, NEWLINE))
    return i


@helper
def _line(text: np.ndarray, i: int, integers: np.ndarray, reals: np.ndarray, column: int) -> int:
    """Read one line into a column of both tables. The position after it, or −1 if it is bad."""
    for row in range(len(integers)):
        value, i = real(text, i)
        if not (abs(value) < 2.0**31 and value == np.int64(value)):
            return -1
        integers[row, column] = np.int32(value)
    for row in range(len(reals)):
        value, i = real(text, i)
        if np.isnan(value):
            return -1
        reals[row, column] = value
    while at(text, i) == SPACE or at(text, i) == TAB or at(text, i) == RETURN:
        i += 1
    c = at(text, i)
    return i if c == NEWLINE or c == OPEN or c == _HASH else -1  # noqa: SIM109


@helper
def _tag_end(text: np.ndarray, i: int) -> int:
    """The position of the > that closes the tag at `i`, or of the < that shows it is missing."""
    i += 1
    while at(text, i) != _CLOSE and at(text, i) != OPEN and at(text, i) > 0:
        i += 1
    return i


@helper
def _attribute(text: np.ndarray, i: int, end: int, name: np.ndarray) -> int:
    """Where the value of an attribute starts in the tag from `i` to `end`, or −1."""
    for k in range(i, end):
        if at(text, k) <= SPACE and _starts(text, k + 1, name):
            equals = _skip_space(text, k + 1 + len(name))
            quote = _skip_space(text, equals + 1)
            c = at(text, quote)
            if at(text, equals) == _EQUALS and (c == QUOTE or c == APOSTROPHE):  # noqa: SIM109
                return quote + 1
    return -1


@helper
def _key(text: np.ndarray, start: int, end: int) -> np.int64:
    """A non-negative hash of the quoted value at `start`."""
    key = np.uint64(0xCBF29CE484222325)
    for i in range(start, min(find(text, start, at(text, start - 1)), end)):
        key = (key ^ np.uint64(at(text, i))) * np.uint64(0x100000001B3)
    return np.int64(key >> np.uint64(1))


@helper
def _unsigned(text: np.ndarray, i: int) -> np.uint64:
    value = np.uint64(0)
    while ZERO <= at(text, i) <= NINE:
        value = np.uint64(10) * value + np.uint64(at(text, i) - ZERO)
        i += 1
    return value


@helper
def _after_comment(text: np.ndarray, i: int) -> int:
    while at(text, i) > 0 and not _starts(text, i, _END_COMMENT):
        i += 1
    return i


@helper
def _next_event(text: np.ndarray, i: int) -> tuple[int, int]:
    """Skip what lies between events. A fault, and the position of an <event> or the end."""
    while True:
        i = find(text, i, OPEN)
        if at(text, i) == END or _is_tag(text, i, _EVENT):
            return _FINE, i
        if at(text, i) == 0:
            return _BINARY, i
        if _is_tag(text, i, _END_EVENT):
            return _UNOPENED, i
        if _is_tag(text, i, _EVENT_GROUP):
            return _GROUP, i
        if _starts(text, i, _COMMENT):
            end = _after_comment(text, i)
            if at(text, end) <= 0:
                return _UNOPENED, i
            i = end
        i += 1


@helper
def _extras(
    text: np.ndarray,
    i: int,
    event: int,
    values: np.ndarray,
    labels: np.ndarray,
    count: int,
    spare: tuple[np.ndarray, np.ndarray],
) -> tuple[int, int, int]:
    """Read the extra weights up to </event>. A fault, the position, and their new count."""
    unnamed = 0
    while True:
        while at(text, i) != OPEN and at(text, i) > 0:
            i += 1
            # A particle here is one too many, or belongs to an event whose tags are lost.
            if at(text, i - 1) == NEWLINE and at(text, i) != OPEN:  # noqa: SIM102
                if _line(text, i, spare[0], spare[1], 0) >= 0:
                    return _MORE, i, count
        if _is_tag(text, i, _END_EVENT):
            return _FINE, i + 1, count
        if at(text, i) <= 0 or _is_tag(text, i, _EVENT):
            return (_BINARY if at(text, i) == 0 else _UNCLOSED), i, count
        listed, wgt = _is_tag(text, i, _WEIGHTS), _is_tag(text, i, _WGT)
        if not (listed or wgt or _is_tag(text, i, _NAMED_WEIGHT)):
            i += 1
            continue
        end = _tag_end(text, i)
        if at(text, end) != _CLOSE:
            return _WEIGHT, i, count
        name = -1 if listed else _attribute(text, i, end, _ID if wgt else _NAME)
        i = _skip_space(text, end + 1)
        while at(text, i) != OPEN:
            value, after = real(text, i)
            if np.isnan(value):
                # Reweighting programs do print NaN and Infinity, which spoil only that weight.
                after = i + (at(text, i) == MINUS or at(text, i) == PLUS)
                if (at(text, after) | 32) != ord("n") and (at(text, after) | 32) != ord("i"):
                    return _WEIGHT, i, count
                while at(text, after) > SPACE and at(text, after) != OPEN:
                    after += 1
            unnamed += name < 0
            values[count] = value
            labels[0, count] = event
            labels[1, count] = -unnamed if name < 0 else _key(text, name, end)
            labels[2, count] = name
            count += 1
            i = _skip_space(text, after)
            if not listed:
                break


@kernel
def scan(text: np.ndarray) -> Scan:
    """Parse the events in `text`, which must not end inside one."""
    # Every number takes at least two bytes, which bounds each table. Unused pages cost nothing.
    most_events, most_particles = len(text) // 24 + 1, len(text) // 26 + 1
    event_integers, event_reals = np.empty((2, most_events), np.int32), np.empty((4, most_events))
    trials, numbers = np.empty(most_events), np.empty(most_events, np.uint64)
    integers, reals = np.empty((6, most_particles), np.int32), np.empty((7, most_particles))
    values, labels = np.empty(len(text) // 2 + 1), np.empty((3, len(text) // 2 + 1), np.int64)
    spare = np.empty((6, 1), np.int32), np.empty((7, 1))
    events = particles = extras = 0
    fault, i = _next_event(text, 0)
    while fault == _FINE and i < len(text):
        end = _tag_end(text, i)
        start = _attribute(text, i, end, _TRIALS)
        trials[events] = real(text, start)[0] if start >= 0 else 0.0
        numbers[events] = _unsigned(text, _attribute(text, i, end, _NUMBER))
        i = _next_line(text, end + 1)
        end = _line(text, i, event_integers, event_reals, events)
        if end < 0 or event_integers[0, events] < 0:
            fault = _EVENT_LINE
            break
        last = particles + event_integers[0, events]
        for particle in range(particles, last):
            i = _next_line(text, end)
            end = _line(text, i, integers, reals, particle)
            if end < 0:
                fault = _FEWER if at(text, i) == OPEN else _PARTICLE
                break
        if fault != _FINE:
            break
        fault, i, count = _extras(text, end, events, values, labels, extras, spare)
        if fault == _FINE:
            events, particles, extras = events + 1, last, count
            fault, i = _next_event(text, i)
    return Scan(
        fault,
        i,
        event_integers[:, :events].copy(),
        event_reals[:, :events].copy(),
        trials[:events].copy(),
        numbers[:events].copy(),
        integers[:, :particles].copy(),
        reals[:, :particles].copy(),
        values[:extras].copy(),
        labels[:, :extras].copy(),
    )
