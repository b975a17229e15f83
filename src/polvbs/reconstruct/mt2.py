"""MT2 of two massless leptons and two neutrinos, and the neutrinos' pT at its minimum.

For a lepton of transverse momentum a, the neutrinos with mT ≤ M fill a parabola whose support
function in the direction −m is M² / (4 m·a). Two such parabolas add up to hold the missing
momentum q as soon as M² is at least

    F(m) = 4 (−m·q) (m·a) (m·b) / (m·a + m·b)

for every unit vector m that makes all three factors positive. So MT2² is the greatest F, and 0 if
there is no such m. ln F is concave in the angle of m, and a few damped Newton steps find its top.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from polvbs.core.compiled import kernel

# Each loop runs over a block of events without branches, so that it uses vector instructions.
_BLOCK = 128
_MOST_STEPS = 80
_SETTLED = 1e-14
"""A squared Newton decrement. The step that shows it is still taken, which squares it again."""
_NO_ROOM = 2e-15
"""An angle that is only rounding."""


@register_jitable
def _unit(x: float, y: float) -> tuple[float, float, float]:
    size = np.sqrt(x * x + y * y)
    return x / size, y / size, size


@register_jitable
def _bisector(a: tuple, b: tuple, c: tuple) -> tuple[float, float, float]:
    """A vector between the unit vectors a and b, and its least product with a, b and c."""
    turn = 1.0 if a[0] * b[1] > a[1] * b[0] else -1.0
    x, y = a[0] + b[0] + turn * (b[1] - a[1]), a[1] + b[1] - turn * (b[0] - a[0])
    return x, y, min(x * a[0] + y * a[1], x * b[0] + y * b[1], x * c[0] + y * c[1])


@register_jitable
def _roomier(one: tuple, other: tuple) -> tuple[float, float, float]:
    first = one[2] > other[2]
    return one[0] if first else other[0], one[1] if first else other[1], max(one[2], other[2])


# The rows of a block: the inputs; a, b and −q along m and across it; and the results.
_AX, _AY, _BX, _BY, _QX, _QY, _A, _A_ACROSS, _B, _B_ACROSS, _Q, _Q_ACROSS, _OPEN, _MT2, _PX, _PY = (
    row * _BLOCK for row in range(16)
)


@register_jitable
def _start(rows: np.ndarray) -> None:
    """Put m midway in its range. An event without one gets numbers that are settled already."""
    for i in range(_BLOCK):
        a, b = _unit(rows[_AX + i], rows[_AY + i]), _unit(rows[_BX + i], rows[_BY + i])
        q = _unit(-rows[_QX + i], -rows[_QY + i])
        x, y, room = _roomier(_bisector(a, b, q), _roomier(_bisector(b, q, a), _bisector(q, a, b)))
        is_open = (room > _NO_ROOM) & (a[2] * b[2] * q[2] > 0)
        rows[_OPEN + i] = 1.0 if is_open else 0.0
        rows[_A + i] = a[2] * (x * a[0] + y * a[1]) if is_open else 1.0
        rows[_B + i] = b[2] * (x * b[0] + y * b[1]) if is_open else 1.0
        rows[_Q + i] = q[2] * (x * q[0] + y * q[1]) if is_open else 1.0
        rows[_A_ACROSS + i] = a[2] * (x * a[1] - y * a[0]) if is_open else 0.0
        rows[_B_ACROSS + i] = b[2] * (x * b[1] - y * b[0]) if is_open else 0.0
        rows[_Q_ACROSS + i] = q[2] * (x * q[1] - y * q[0]) if is_open else 0.0


@register_jitable
def _step(rows: np.ndarray) -> int:
    """Turn m by one Newton step, shortened so that it stays in range. Counts the unsettled."""
    unsettled = 0
    for i in range(_BLOCK):
        a, b, q = rows[_A + i], rows[_B + i], rows[_Q + i]
        a_across, b_across, q_across = rows[_A_ACROSS + i], rows[_B_ACROSS + i], rows[_Q_ACROSS + i]
        tan_a, tan_b, tan_q, u, v = (
            a_across / a,
            b_across / b,
            q_across / q,
            b / (a + b),
            a / (a + b),
        )
        slope = tan_q + u * tan_a + v * tan_b
        bend = 2 + tan_q**2 + u * tan_a**2 + v * tan_b**2 + u * v * (tan_a - tan_b) ** 2
        turn = slope / (bend - min(0.0, slope * tan_a, slope * tan_b, slope * tan_q))
        unsettled += slope * slope > _SETTLED * bend
        rows[_A + i], rows[_A_ACROSS + i] = a + turn * a_across, a_across - turn * a
        rows[_B + i], rows[_B_ACROSS + i] = b + turn * b_across, b_across - turn * b
        rows[_Q + i], rows[_Q_ACROSS + i] = q + turn * q_across, q_across - turn * q
    return unsettled


@register_jitable
def _at_zero(ax: float, ay: float, bx: float, by: float, qx: float, qy: float) -> tuple:
    """The first neutrino where MT2 is 0: along its lepton, with the second along the other."""
    aa, bb, cross = ax * ax + ay * ay, bx * bx + by * by, ax * by - ay * bx
    spanning = cross * cross > (8 * _NO_ROOM) ** 2 * aa * bb
    # Leptons on one line share q equally, but for its part along them if they are back to back.
    opposed = 0.5 * abs(ax * qx + ay * qy) / aa if ax * bx + ay * by < 0 else 0.0
    along = (qx * by - qy * bx) / cross if spanning else opposed
    share = 0.0 if spanning else 0.5
    share = 1.0 if aa == 0 else share
    share = 0.0 if bb == 0 else share
    return along * ax + share * qx, along * ay + share * qy


@register_jitable
def _finish(rows: np.ndarray) -> None:
    """MT2, and the point where the first parabola has the normal −m."""
    for i in range(_BLOCK):
        ax, ay, bx, by = rows[_AX + i], rows[_AY + i], rows[_BX + i], rows[_BY + i]
        qx, qy, a, b = rows[_QX + i], rows[_QY + i], rows[_A + i], rows[_B + i]
        aa, across = ax * ax + ay * ay, rows[_A_ACROSS + i]
        square = 4 * rows[_Q + i] * a * b / (a + b) * aa / (a * a + across * across)
        tangent, scale = across / a, 0.25 * square / aa
        forward, sideways = scale * (tangent * tangent - 1), 2 * scale * tangent
        x, y = _at_zero(ax, ay, bx, by, qx, qy)
        is_open, nan_if_any = rows[_OPEN + i] > 0, 0 * (ax + ay + bx + by + qx + qy)
        rows[_MT2 + i] = (np.sqrt(square) if is_open else 0.0) + nan_if_any
        rows[_PX + i] = (forward * ax - sideways * ay if is_open else x) + nan_if_any
        rows[_PY + i] = (forward * ay + sideways * ax if is_open else y) + nan_if_any


@register_jitable
def _load(rows: np.ndarray, row: int, values: np.ndarray) -> None:
    for i in range(min(_BLOCK, len(values))):
        rows[row + i] = values[i]


@kernel
def _minimise(a: tuple, b: tuple, q: tuple, mt2: np.ndarray, neutrinos: np.ndarray) -> None:
    rows = np.zeros(_PY + _BLOCK)
    for first in range(0, len(mt2), _BLOCK):
        _load(rows, _AX, a[0][first:])
        _load(rows, _AY, a[1][first:])
        _load(rows, _BX, b[0][first:])
        _load(rows, _BY, b[1][first:])
        _load(rows, _QX, q[0][first:])
        _load(rows, _QY, q[1][first:])
        _start(rows)
        for _ in range(_MOST_STEPS):
            if not _step(rows):
                break
        _finish(rows)
        for i in range(min(_BLOCK, len(mt2) - first)):
            x, y, event = rows[_PX + i], rows[_PY + i], first + i
            mt2[event] = rows[_MT2 + i]
            neutrinos[0, event, 0], neutrinos[0, event, 1] = x, y
            neutrinos[1, event, 0], neutrinos[1, event, 1] = rows[_QX + i] - x, rows[_QY + i] - y


def minimise(first: Any, second: Any, missing: Any) -> tuple[np.ndarray, np.ndarray]:
    """MT2 (events,) and the neutrinos' pT (2, events, 2), from three pairs of px and py arrays."""
    pairs = [(np.asarray(x, float), np.asarray(y, float)) for x, y in (first, second, missing)]
    count = len(pairs[0][0])
    mt2, neutrinos = np.empty(count), np.empty((2, count, 2))
    _minimise(pairs[0], pairs[1], pairs[2], mt2, neutrinos)
    return mt2, neutrinos
