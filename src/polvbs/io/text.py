"""Compiled reading of numbers from bytes. Text is read only through `at`, which checks bounds."""

from typing import Any

import numpy as np

from polvbs.core.compiled import kernel

TAB, NEWLINE, RETURN, SPACE, OPEN, QUOTE, APOSTROPHE = b"\t\n\r <\"'"
PLUS, MINUS, POINT, ZERO, NINE, _D, _E = b"+-.09de"
END = -1
POWERS = np.array([float(f"1e{n}") for n in range(309)])


def word(text: bytes) -> np.ndarray:
    """Bytes as kernels take them."""
    return np.frombuffer(text, np.uint8)


@kernel
def at(text: np.ndarray, i: int) -> Any:
    return np.int64(text[np.uint64(i)]) if np.uint64(i) < np.uint64(len(text)) else END


@kernel
def find(text: np.ndarray, i: int, byte: int) -> int:
    """The position of the next `byte`, or else of a zero byte or the end."""
    while at(text, i) != byte and at(text, i) > 0:
        i += 1
    return i


@kernel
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
    digits, power, first, point = 0, 0, i, -1
    while True:
        c = at(text, i)
        if ZERO <= c <= NINE:
            if digits < 10**17:
                digits = 10 * digits + (c - ZERO)
            else:
                power += 1
        elif c == POINT and point < 0:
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
    if lettered or (point >= 0 and c == MINUS and ZERO <= at(text, i + 3) <= NINE):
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
