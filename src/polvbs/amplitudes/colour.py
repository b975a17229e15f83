"""Colour flows, and the sum over colours of the product of two."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

Flow = frozenset[tuple[int, int]]
"""Pairs of legs: the colour of the first is the anticolour of the second, all legs outgoing."""


class Colour(NamedTuple):
    """The colour lines closed inside a current, and the legs on which its open ones end."""

    closed: Flow = frozenset()
    colour: int = -1
    anticolour: int = -1


def connect(parts: Sequence[Colour], flows: Iterable[tuple[int, int]]) -> Colour:
    """The colour of a current made from `parts`, by the `flows` of a `Join`."""
    closed = set().union(*(part.closed for part in parts))
    colour = anticolour = -1
    for start, end in flows:
        if start == len(parts):
            anticolour = parts[end].anticolour
        elif end == len(parts):
            colour = parts[start].colour
        else:
            closed.add((parts[start].colour, parts[end].anticolour))
    return Colour(frozenset(closed), colour, anticolour)


def _bypass(flow: Flow, gluons: Iterable[int]) -> tuple[dict[int, int], int]:
    """The flow with each of these gluons' colour joined to its anticolour, and the loops closed."""
    ends, loops = dict(flow), 0
    for gluon in gluons:
        onward = ends.pop(gluon)
        loops += onward == gluon
        ends = {start: onward if end == gluon else end for start, end in ends.items()}
    return ends, loops


@cache
def colour_sum(first: Flow, second: Flow) -> float:
    """The sum over SU(3) colours: each external gluon is U(3), less a third of its trace."""
    gluons = {start for start, _ in first} & {end for _, end in first}
    total = 0.0
    for count in range(len(gluons) + 1):
        for traced in combinations(gluons, count):
            (ahead, loops), (other, more) = _bypass(first, traced), _bypass(second, traced)
            back = {end: start for start, end in other.items()}
            while ahead:
                leg = next(iter(ahead))
                loops += 1
                while leg in ahead:
                    leg = back[ahead.pop(leg)]
            total += (-1 / 3) ** count * 3 ** (loops + more)
    return total
