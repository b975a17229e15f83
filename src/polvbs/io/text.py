"""Compiled reading of numbers from bytes. Text is read only through `at`, which checks bounds."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from polvbs.core.compiled import kernel

TAB, NEWLINE, RETURN, SPACE, OPEN, QUOTE, APOSTROPHE = b"\t\n\r <\"'"
PLUS, MINUS, POINT, ZERO, NINE, _D, _E = b"+-.09de"
END = -1
POWERS = np.array([float(f"1e{n}") for n in range(309)])

helper = register_jitable(_nrt=False, forceinline=True, error_model="numpy")
"""Marks a part of a kernel that allocates nothing. Counting references would halve its speed."""


def word(text: bytes) -> np.ndarray:
    """Bytes as kernels take them."""
    return np.frombuffer(text, np.uint8)


@helper
def at(text: np.ndarray, i: int) -> Any:
    return np.int64(text[np.uint64(i)]) if np.uint64(i) < np.uint64(len(text)) else END


@helper
def find(text: np.ndarray, i: int, byte: int) -> int:
    """The position of the next `byte`, or else of a zero byte or the end."""
    while at(text, i) != byte and at(text, i) > 0:
        i += 1
    return i


@helper
def _digits(text: np.ndarray, i: int, value: int) -> tuple[int, int, int]:
    """`value` with up to 18 digits appended, the count of those left over, and the end."""
    while ZERO <= at(text, i) <= NINE and value < 10**17:
        value = 10 * value + (at(text, i) - ZERO)
        i += 1
    full = i
    while ZERO <= at(text, i) <= NINE:
        i += 1
    return value, i - full, i


@helper
def real(text: np.ndarray, i: int) -> tuple[float, int]:
    """A number in C's or Fortran's spelling on this line, or NaN, and the position after it.

    With up to 15 digits and a size from 1e-7 to 1e22, it is the nearest double; else within 3 ulp.
    """
    c = at(text, i)
    while c == SPACE or c == TAB:  # noqa: SIM109
        i += 1
        c = at(text, i)
    sign = 1.0 - 2.0 * (c == MINUS)
    i += (c == MINUS) | (c == PLUS)
    first = i
    digits, power, i = _digits(text, i, 0)
    c = at(text, i)
    if c <= SPACE and c > 0 and i > first and power == 0:
        return sign * digits, i
    pointed = c == POINT
    if pointed:
        digits, dropped, end = _digits(text, i + 1, digits)
        power, i, c = power + dropped - (end - i - 1), end, at(text, end)
    if i - first == pointed:
        return np.nan, i
    lettered = (c | 32) == _E or (c | 32) == _D
    # Fortran drops the letter before a three-digit exponent, as in 0.1-100.
    if lettered or (pointed and c == MINUS and ZERO <= at(text, i + 3) <= NINE):
        i += lettered
        c = at(text, i)
        direction = 1 - 2 * (c == MINUS)
        i += (c == MINUS) | (c == PLUS)
        exponent, first = 0, i
        c = at(text, i)
        while ZERO <= c <= NINE and exponent < 1000:
            exponent = 10 * exponent + (c - ZERO)
            i += 1
            c = at(text, i)
        if i == first:
            return np.nan, i
        power += direction * exponent
    if not (0 < c <= SPACE or c == OPEN or c == QUOTE or c == APOSTROPHE):  # noqa: SIM109
        return np.nan, i
    if power < 0:
        return (sign * digits / POWERS[-power] if power > -len(POWERS) else 0.0), i
    value = sign * digits * POWERS[min(power, len(POWERS) - 1)]
    return (value if np.isfinite(value) and power < len(POWERS) else np.nan), i


@kernel
def numbered_lines(text: np.ndarray, letter: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The first `width` numbers of each line that starts with `letter`, and where each starts.

    A row is NaN from its first missing or bad number on.
    """
    starts = np.empty(len(text) // 2 + 1, np.int64)
    count = i = 0
    while i < len(text):
        if at(text, i) == letter and at(text, i + 1) == SPACE:
            starts[count] = i
            count += 1
        i = find(text, i, NEWLINE) + 1
    table = np.full((width, count), np.nan)
    for line in range(count):
        i = starts[line] + 1
        for column in range(width):
            table[column, line], i = real(text, i)
            if np.isnan(table[column, line]):
                break
    return table, starts[:count].copy()
