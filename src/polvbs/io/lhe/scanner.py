"""The compiled parser of <event> blocks. It reads text only through `_at`, which checks bounds."""

from typing import NamedTuple

import numpy as np

from polvbs.core.compiled import kernel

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
    _WEIGHT: "an extra weight is not a number",
    _BINARY: "it holds binary data",
    _GROUP: "it is in an <eventgroup> of fixed-order counter-events, which cannot be analysed",
}


def _word(text: bytes) -> np.ndarray:
    return np.frombuffer(text, np.uint8)


_EVENT, _END_EVENT, _EVENT_GROUP = _word(b"<event"), _word(b"</event"), _word(b"<eventgroup")
_WGT, _NAMED_WEIGHT, _WEIGHTS = _word(b"<wgt"), _word(b"<weight"), _word(b"<weights")
_COMMENT, _END_COMMENT = _word(b"<!--"), _word(b"-->")
_ID, _NAME, _TRIALS, _NUMBER = map(_word, (b"id", b"name", b"trials", b"polvbs_number"))
_TAB, _NEWLINE, _RETURN, _SPACE, _HASH, _OPEN, _CLOSE, _EQUALS = b"\t\n\r #<>="
_PLUS, _MINUS, _POINT, _ZERO, _NINE, _QUOTE, _APOSTROPHE, _D, _E = b"+-.09\"'de"
_END = -1
_POWERS = np.array([float(f"1e{n}") for n in range(309)])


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


@kernel
def _at(text: np.ndarray, i: int) -> int:
    return np.int64(text[np.uint64(i)]) if np.uint64(i) < np.uint64(len(text)) else _END


@kernel
def _starts(text: np.ndarray, i: int, word: np.ndarray) -> bool:
    k = 0
    while k < len(word) and _at(text, i + k) == word[k]:
        k += 1
    return k == len(word)


@kernel
def _is_tag(text: np.ndarray, i: int, word: np.ndarray) -> bool:
    after = _at(text, i + len(word))
    return (after <= _SPACE or after == _CLOSE) and _starts(text, i, word)


@kernel
def _find(text: np.ndarray, i: int, byte: int) -> int:
    """The position of the next `byte`, or else of a zero byte or the end."""
    while _at(text, i) != byte and _at(text, i) > 0:
        i += 1
    return i


@kernel
def _skip_space(text: np.ndarray, i: int) -> int:
    while 0 < _at(text, i) <= _SPACE:
        i += 1
    return i


@kernel
def _next_line(text: np.ndarray, i: int) -> int:
    """The start of the next line that is neither blank nor a comment."""
    i = _skip_space(text, i)
    while _at(text, i) == _HASH:
        i = _skip_space(text, _find(text, i, _NEWLINE))
    return i


@kernel
def _real(text: np.ndarray, i: int) -> tuple[float, int]:
    """A number in C's or Fortran's spelling on this line, or NaN, and the position after it.

    With up to 15 digits and a size from 1e-7 to 1e22, it is the nearest double; else within 3 ulp.
    """
    c = _at(text, i)
    while c == _SPACE or c == _TAB:  # noqa: SIM109
        i += 1
        c = _at(text, i)
    sign = 1.0 - 2.0 * (c == _MINUS)
    i += (c == _MINUS) | (c == _PLUS)
    digits, power, first, point = 0, 0, i, -1
    while True:
        c = _at(text, i)
        if _ZERO <= c <= _NINE:
            if digits < 10**17:
                digits = 10 * digits + (c - _ZERO)
            else:
                power += 1
        elif c == _POINT and point < 0:
            point = i
        else:
            break
        i += 1
    if i - first == (point >= 0):
        return np.nan, i
    if point >= 0:
        power -= i - point - 1
    lettered = (c | 32) == _E or (c | 32) == _D
    # Fortran drops the letter before a three-digit exponent, as in 0.1-100.
    if lettered or (point >= 0 and c == _MINUS and _ZERO <= _at(text, i + 3) <= _NINE):
        i += lettered
        c = _at(text, i)
        direction = 1 - 2 * (c == _MINUS)
        i += (c == _MINUS) | (c == _PLUS)
        exponent, first = 0, i
        c = _at(text, i)
        while _ZERO <= c <= _NINE and exponent < 1000:
            exponent = 10 * exponent + (c - _ZERO)
            i += 1
            c = _at(text, i)
        if i == first:
            return np.nan, i
        power += direction * exponent
    if not (0 < c <= _SPACE or c == _OPEN or c == _QUOTE or c == _APOSTROPHE):  # noqa: SIM109
        return np.nan, i
    if power < 0:
        return (sign * digits / _POWERS[-power] if power > -len(_POWERS) else 0.0), i
    value = sign * digits * _POWERS[min(power, len(_POWERS) - 1)]
    return (value if np.isfinite(value) and power < len(_POWERS) else np.nan), i


@kernel
def _line(text: np.ndarray, i: int, integers: np.ndarray, reals: np.ndarray, column: int) -> int:
    """Read one line into a column of both tables. The position after it, or −1 if it is bad."""
    for row in range(len(integers)):
        value, i = _real(text, i)
        if not (abs(value) < 2.0**31 and value == np.int64(value)):
            return -1
        integers[row, column] = np.int32(value)
    for row in range(len(reals)):
        value, i = _real(text, i)
        if np.isnan(value):
            return -1
        reals[row, column] = value
    while _at(text, i) == _SPACE or _at(text, i) == _TAB or _at(text, i) == _RETURN:
        i += 1
    c = _at(text, i)
    return i if c == _NEWLINE or c == _OPEN or c == _HASH else -1  # noqa: SIM109


@kernel
def _attribute(text: np.ndarray, i: int, end: int, name: np.ndarray) -> int:
    """Where the value of an attribute starts in the tag from `i` to `end`, or −1."""
    for k in range(i, end):
        if _at(text, k) <= _SPACE and _starts(text, k + 1, name):
            equals = _skip_space(text, k + 1 + len(name))
            quote = _skip_space(text, equals + 1)
            c = _at(text, quote)
            if _at(text, equals) == _EQUALS and (c == _QUOTE or c == _APOSTROPHE):  # noqa: SIM109
                return quote + 1
    return -1


@kernel
def _key(text: np.ndarray, start: int, end: int) -> int:
    """A non-negative hash of the quoted value at `start`."""
    key = np.uint64(0xCBF29CE484222325)
    for i in range(start, min(_find(text, start, _at(text, start - 1)), end)):
        key = (key ^ np.uint64(_at(text, i))) * np.uint64(0x100000001B3)
    return np.int64(key >> np.uint64(1))


@kernel
def _unsigned(text: np.ndarray, i: int) -> np.uint64:
    value = np.uint64(0)
    while _ZERO <= _at(text, i) <= _NINE:
        value = np.uint64(10) * value + np.uint64(_at(text, i) - _ZERO)
        i += 1
    return value


@kernel
def _after_comment(text: np.ndarray, i: int) -> int:
    while _at(text, i) > 0 and not _starts(text, i, _END_COMMENT):
        i += 1
    return i


@kernel
def _next_event(text: np.ndarray, i: int) -> tuple[int, int]:
    """Skip what lies between events. A fault, and the position of an <event> or the end."""
    while True:
        i = _find(text, i, _OPEN)
        if _at(text, i) == _END or _is_tag(text, i, _EVENT):
            return _FINE, i
        if _at(text, i) == 0:
            return _BINARY, i
        if _is_tag(text, i, _END_EVENT):
            return _UNOPENED, i
        if _is_tag(text, i, _EVENT_GROUP):
            return _GROUP, i
        if _starts(text, i, _COMMENT):
            end = _after_comment(text, i)
            if _at(text, end) <= 0:
                return _UNOPENED, i
            i = end
        i += 1


@kernel
def _extras(
    text: np.ndarray, i: int, event: int, values: np.ndarray, labels: np.ndarray, count: int
) -> tuple[int, int, int]:
    """Read the extra weights up to </event>. A fault, the position, and their new count."""
    unnamed = 0
    while True:
        i = _find(text, i, _OPEN)
        if _is_tag(text, i, _END_EVENT):
            return _FINE, i + 1, count
        if _at(text, i) <= 0 or _is_tag(text, i, _EVENT):
            return (_BINARY if _at(text, i) == 0 else _UNCLOSED), i, count
        listed, wgt = _is_tag(text, i, _WEIGHTS), _is_tag(text, i, _WGT)
        if not (listed or wgt or _is_tag(text, i, _NAMED_WEIGHT)):
            i += 1
            continue
        end = _find(text, i, _CLOSE)
        name = -1 if listed else _attribute(text, i, end, _ID if wgt else _NAME)
        i = _skip_space(text, end + 1)
        while _at(text, i) != _OPEN:
            value, after = _real(text, i)
            if np.isnan(value):
                # Reweighting programs do print NaN and Infinity, which spoil only that weight.
                after = i + (_at(text, i) == _MINUS or _at(text, i) == _PLUS)
                if (_at(text, after) | 32) != ord("n") and (_at(text, after) | 32) != ord("i"):
                    return _WEIGHT, i, count
                while _at(text, after) > _SPACE and _at(text, after) != _OPEN:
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
    events = particles = extras = 0
    fault, i = _next_event(text, 0)
    while fault == _FINE and i < len(text):
        end = _find(text, i, _CLOSE)
        start = _attribute(text, i, end, _TRIALS)
        trials[events] = _real(text, start)[0] if start >= 0 else 0.0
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
                fault = _FEWER if _at(text, i) == _OPEN else _PARTICLE
                break
        if fault != _FINE:
            break
        i = _next_line(text, end)
        if _at(text, i) != _OPEN and _line(text, i, integers, reals, last) >= 0:
            fault = _MORE
            break
        fault, i, count = _extras(text, i, events, values, labels, extras)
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
