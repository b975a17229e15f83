"""The compiled printer of <event> blocks."""

import math

import numpy as np

from polvbs.core.compiled import kernel
from polvbs.io.text import MINUS, NEWLINE, POINT, POWERS, SPACE, ZERO, helper, word

_DIGITS = 15
"""As many as survive a round trip through a double."""
_WIDEST = 24
_OPENING, _OPENED = word(b'<event polvbs_number="'), word(b'">\n')
_RWGT, _END_WGT, _END_RWGT = word(b"<rwgt>\n"), word(b" </wgt>\n"), word(b"</rwgt>\n")
_CLOSING, _NAN = word(b"</event>\n"), word(b" nan")


@helper
def _put(out: np.ndarray, i: int, text: np.ndarray) -> int:
    for k in range(len(text)):
        out[i + k] = text[k]
    return i + len(text)


@helper
def _digits(out: np.ndarray, i: int, value: np.uint64, least: int) -> int:
    count, rest = least, value // np.uint64(10**least)
    while rest:
        count, rest = count + 1, rest // np.uint64(10)
    for k in range(count - 1, -1, -1):
        out[np.uint64(i + k)] = np.uint64(ZERO) + value % np.uint64(10)
        value //= np.uint64(10)
    return i + count


@helper
def _integer(out: np.ndarray, i: int, value: int) -> int:
    out[i], out[i + 1] = SPACE, MINUS
    return _digits(out, i + 1 + (value < 0), np.uint64(abs(value)), 1)


@helper
def _scaled(size: float, power: int) -> float:
    return np.rint(size * POWERS[power] if power >= 0 else size / POWERS[-power])


@helper
def _real(out: np.ndarray, i: int, value: float) -> int:
    size = abs(value)
    if not size < np.inf:
        return _put(out, i, _NAN)
    if size < 1e-290 or (size < 1e9 and value == np.int64(value)):
        return _integer(out, i, int(value))
    exponent = math.floor((math.frexp(size)[1] - 1) * math.log10(2))
    if _scaled(size, _DIGITS - 1 - exponent) >= 10.0**_DIGITS:
        exponent += 1
    out[i], out[i + 1] = SPACE, MINUS
    i += 1 + (value < 0)
    end = _digits(out, i + 1, np.uint64(_scaled(size, _DIGITS - 1 - exponent)), _DIGITS)
    out[i], out[i + 1] = out[i + 1], POINT
    while out[end - 1] == ZERO and end > i + 3:
        end -= 1
    after = _integer(out, end, exponent)
    out[end] = ord("e")
    return after


@helper
def _line(out: np.ndarray, i: int, integers: np.ndarray, reals: np.ndarray, column: int) -> int:
    for row in range(len(integers)):
        i = _integer(out, i, integers[row, column])
    for row in range(len(reals)):
        i = _real(out, i, reals[row, column])
    out[i] = NEWLINE
    return i + 1


@kernel
def print_events(
    numbers: np.ndarray,
    event_integers: np.ndarray,
    event_reals: np.ndarray,
    integers: np.ndarray,
    reals: np.ndarray,
    weights: np.ndarray,
    tags: np.ndarray,
    tag_ends: np.ndarray,
) -> np.ndarray:
    """The text of events, from tables as the scanner's. `tags` holds each weight's <wgt> tag."""
    each = _WIDEST * (10 + 2 * len(weights)) + len(tags)
    out = np.empty(each * len(numbers) + 13 * _WIDEST * integers.shape[1], np.uint8)
    i = first = 0
    for event in range(len(numbers)):
        i = _put(out, _digits(out, _put(out, i, _OPENING), numbers[event], 1), _OPENED)
        i = _line(out, i, event_integers, event_reals, event)
        for particle in range(first, first + event_integers[0, event]):
            i = _line(out, i, integers, reals, particle)
        first += event_integers[0, event]
        if len(weights):
            i = _put(out, i, _RWGT)
            for row in range(len(weights)):
                i = _put(out, i, tags[tag_ends[row] : tag_ends[row + 1]])
                i = _put(out, _real(out, i, weights[row, event]), _END_WGT)
            i = _put(out, i, _END_RWGT)
        i = _put(out, i, _CLOSING)
    return out[:i]
