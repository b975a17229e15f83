"""Reconstructed objects for a table of events that has only the hard process."""

import awkward as ak
import numpy as np

from polvbs.core.errors import InputError
from polvbs.detector import fast_cms
from polvbs.detector.fast_cms import BOTTOM, Objects
from polvbs.detector.settings import Detector
from polvbs.events import kinematics
from polvbs.events.table import Events
from polvbs.io.assembly import RECONSTRUCTED, lists

_LEPTONS, _PARTONS, _NEUTRINOS = (11, 13), (1, 2, 3, 4, 5, 21), (12, 14, 16)


def is_reconstructed(events: Events) -> bool:
    """Whether the events come with their own leptons, jets and missing momentum."""
    return all(name in events for name in RECONSTRUCTED)


def _outgoing(flat: dict[str, np.ndarray], kinds: tuple[int, ...], events: int) -> Objects:
    """The outgoing particles of some kinds, in falling pT whatever their order in the file."""
    chosen = (flat["status"] == 1) & np.isin(np.abs(flat["pdg"]), kinds)
    chosen = np.flatnonzero(chosen & ((flat["px"] != 0) | (flat["py"] != 0)))
    owner = flat["owner"][chosen]
    counts = np.bincount(owner, minlength=events)
    slot = np.arange(len(chosen)) - (np.cumsum(counts) - counts)[owner]
    p = [None, *(flat[name][chosen].astype(float) for name in ("px", "py", "pz"))]
    values = np.zeros((5, counts.max(initial=1), events))
    mass, pdg = flat["mass"][chosen], flat["pdg"][chosen]
    values[:, slot, owner] = kinematics.pt(p), kinematics.eta(p), kinematics.phi(p), mass, pdg
    return Objects(*np.take_along_axis(values, np.argsort(-values[:1], axis=1), axis=1))


def _collection(groups: list[Objects]) -> dict[str, ak.Array]:
    """The filled slots as lists in falling pT, in the single precision of a detector's files."""
    values = {name: np.concatenate([vars(g)[name] for g in groups]).T for name in vars(groups[0])}
    order = np.argsort(-values["pt"], axis=1)
    filled = np.take_along_axis(values["pt"], order, axis=1) > 0
    counts, columns = filled.sum(axis=1), {}
    for name, array in values.items():
        kind = np.int32 if name == "pdg" else np.float32
        content = np.take_along_axis(array, order, axis=1)[filled].astype(kind)
        columns[name] = lists(ak.Array(content), counts)
    return columns


def detect(events: Events, detector: Detector, seed: int) -> Events:
    """The events with `leptons`, `jets` and `met`, which depend on no other event.

    Events that already have all three are returned as they are. A τ lepton is not decayed, and
    gives no object.
    """
    if is_reconstructed(events):
        return events
    if "particles" not in events:
        lacking = " and ".join(name for name in RECONSTRUCTED if name not in events)
        raise InputError(f"The events have no {lacking}, and no hard process to simulate from.")
    particles = events["particles"]
    flat = {
        name: ak.to_numpy(ak.flatten(particles[name]))
        for name in ("pdg", "status", "px", "py", "pz", "mass")
    }
    flat["owner"] = np.repeat(np.arange(len(events)), ak.to_numpy(ak.num(particles)))
    leptons, partons, neutrinos = (
        _outgoing(flat, kinds, len(events)) for kinds in (_LEPTONS, _PARTONS, _NEUTRINOS)
    )
    jets, missing = [partons], neutrinos.transverse.sum(axis=0)
    if detector.response == "fast_cms":
        numbers = events.column("number")
        leptons, jets, missing = fast_cms.respond(leptons, partons, missing, numbers, seed)
    jet_lists = _collection(jets)
    jet_lists["btag"] = abs(jet_lists.pop("pdg")) == BOTTOM
    met = {"pt": np.abs(missing).astype(np.float32), "phi": np.angle(missing).astype(np.float32)}
    return events.with_columns(
        leptons=ak.zip(_collection([leptons])), jets=ak.zip(jet_lists), met=ak.zip(met)
    )
