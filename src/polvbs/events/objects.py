"""Lists of objects as plain arrays. A mask is over the objects of all events, one after another."""

import awkward as ak
import numpy as np

B_VETO_PT, B_VETO_ETA = 20.0, 2.5


def flat(objects: ak.Array, field: str) -> np.ndarray:
    """One field of the objects of all events."""
    return ak.to_numpy(ak.flatten(objects[field]))


def accepted(objects: ak.Array, least_pt: float, greatest_eta: float) -> np.ndarray:
    """The mask of those in acceptance."""
    return (flat(objects, "pt") > least_pt) & (np.abs(flat(objects, "eta")) < greatest_eta)


def counted(objects: ak.Array, chosen: np.ndarray) -> np.ndarray:
    """How many objects of each event are in the mask `chosen`."""
    owner = np.repeat(np.arange(len(objects)), ak.to_numpy(ak.num(objects)))
    return np.bincount(owner[chosen], minlength=len(objects))


def padded(
    objects: ak.Array, chosen: np.ndarray, fields: tuple[str, ...], slots: int
) -> tuple[np.ndarray, np.ndarray]:
    """`counted`, and the values (fields, slots, events) of the first. Empty slots hold 0."""
    count, slot = counted(objects, chosen), np.arange(slots)[:, None]
    values = np.zeros((len(fields), count.sum() + 1))
    for row, name in zip(values, fields, strict=True):
        row[:-1] = flat(objects, name)[chosen]
    return count, values.take(np.where(slot < count, np.cumsum(count) - count + slot, -1), axis=1)


def has_b_jet(jets: ak.Array) -> np.ndarray:
    """Whether each event has a b-tagged jet in the tracker."""
    return counted(jets, accepted(jets, B_VETO_PT, B_VETO_ETA) & (flat(jets, "btag") != 0)) > 0
