"""Compiled work on the objects of many events, laid end to end."""

import numpy as np

from polvbs.core.compiled import kernel
from polvbs.events.kinematics import delta_phi


@kernel
def by_event(
    owner: np.ndarray, keep: np.ndarray, pt: np.ndarray, events: int
) -> tuple[np.ndarray, np.ndarray]:
    """The kept objects by event and falling pT, ties as they come, and each event's count."""
    counts = np.zeros(events, np.int64)
    for i in range(len(owner)):
        counts[owner[i]] += keep[i]
    starts = np.cumsum(counts) - counts
    ends = starts.copy()
    order = np.empty(counts.sum(), np.int64)
    for i in range(len(owner)):
        if keep[i]:
            place = ends[owner[i]]
            ends[owner[i]] += 1
            while place > starts[owner[i]] and pt[order[place - 1]] < pt[i]:
                order[place] = order[place - 1]
                place -= 1
            order[place] = i
    return order, counts


@kernel
def nearest_within(
    radius: float,
    owner: np.ndarray,
    eta: np.ndarray,
    phi: np.ndarray,
    other_counts: np.ndarray,
    other_eta: np.ndarray,
    other_phi: np.ndarray,
) -> np.ndarray:
    """For each object, the nearest of its event's others with ΔR < `radius`, or −1."""
    ends = np.cumsum(other_counts)
    found = np.full(len(owner), -1)
    for i in range(len(owner)):
        best = radius * radius
        for k in range(ends[owner[i]] - other_counts[owner[i]], ends[owner[i]]):
            square = (eta[i] - other_eta[k]) ** 2
            if square < best:
                square += delta_phi(phi[i], other_phi[k]) ** 2
                if square < best:
                    best, found[i] = square, k
    return found
