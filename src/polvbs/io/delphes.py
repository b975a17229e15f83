"""The hard process of Delphes events: from their `Particle` branch, or from their LHE file."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import awkward as ak
import numpy as np

from polvbs.core.errors import InputError
from polvbs.events.table import Events
from polvbs.io.assembly import columns_of, lists, records
from polvbs.io.named_weights import rescaled

_CODES = ("PID", "Status", "M1", "M2")
_MOMENTA = ("E", "Px", "Py", "Pz", "Mass")
TRUTH = [f"Particle.{name}" for name in (*_CODES, *_MOMENTA)]
"""The branches that `particles_of` needs."""
_FROM_LHE = (
    "generator", "energy", "cross_section_fb", "error_fb", "cross_section_source", "process",
    "amplitude", "order", "model", "param_card", "polarisation", "frame", "cuts",
)  # fmt: skip


def particles_of(batch: dict[str, ak.Array]) -> ak.Array:
    """The column `particles`."""
    from polvbs.io.showered import hard_process

    counts = np.asarray(ak.num(batch[TRUTH[0]]))
    flat = [np.asarray(ak.flatten(batch[name])) for name in TRUTH]
    codes, momenta = np.array(flat[: len(_CODES)], np.int32), np.array(flat[len(_CODES) :], float)
    if not (codes[1] == -1).any():
        return hard_process(counts, codes, momenta)
    # DelphesLHEF copies the LHE record as it is.
    fields = dict(zip(("pdg", "status"), codes, strict=False))
    fields |= {"mother1": codes[2] + 1, "mother2": codes[3] + 1}
    fields |= dict(zip(("px", "py", "pz", "E", "mass"), momenta[[1, 2, 3, 0, 4]], strict=True))
    return lists(records(fields), counts)


def join_columns(path: Path, names: Collection[str]) -> dict[str, str]:
    """The columns that `joined` needs, and removes."""
    if "Event.Number" not in names:
        raise InputError(f"{path} is not a Delphes file, so it cannot be joined to an LHE file.")
    return {name: name for name in ("Event.Number", "Event.X1", "Event.X2") if name in names}


def _mismatches(events: Events, partners: Events) -> np.ndarray:
    """Which events differ from their partners in the partons' x, or else in their leptons."""
    particles = partners["particles"]
    if "Event.X1" in events and events.column("Event.X1").all() and partners.sample.energy:
        incoming = ak.prod(particles["E"][particles["status"] == -1], axis=1)
        theirs = 4 * np.asarray(incoming) / partners.sample.energy**2
        ours = events.column("Event.X1") * events.column("Event.X2")
        # Pythia's quark masses move x a little.
        return ~np.isclose(ours, theirs, rtol=0.02, atol=0)
    if "leptons" not in events:
        raise InputError("There are neither Event.X1 nor leptons to check the join with.")
    pairs = ak.cartesian([events["leptons"], particles[particles["status"] == 1]], nested=True)
    seen, true = ak.unzip(pairs)
    along = true["px"] * np.cos(seen["phi"]) + true["py"] * np.sin(seen["phi"])
    along = (along + true["pz"] * np.sinh(seen["eta"])) / np.cosh(seen["eta"])
    lost = np.asarray(ak.any(~ak.any(along > 0.99 * true["E"], axis=2), axis=1))
    # A shower makes or deflects a few leptons; in unrelated events, nearly all are unmatched.
    return lost & (lost.sum() > 0.5 * np.count_nonzero(ak.num(events["leptons"])))


def joined(chunks: Iterable[Events], lhe: Events, path: Path, lhe_path: Path) -> Iterator[Events]:
    """Delphes events with the hard process, weights and sample of the LHE events of their number.

    DelphesPythia8 counts from 0 and other programs from 1, so the first events decide.
    """
    firsts = [0, 1]
    for events in chunks:
        numbers, faults = events.column("Event.Number").astype(np.int64), []
        for first in firsts:
            inside = (numbers >= first) & (numbers - first < len(lhe))
            partners = lhe[np.where(inside, numbers - first, 0)] if len(lhe) else lhe
            faults.append(~inside | _mismatches(events, partners) if len(lhe) else ~inside)
            if not faults[-1].any():
                firsts = [first] if len(events) else firsts
                break
        else:
            event = events.column("event")[max(map(np.argmax, faults))]
            raise InputError(
                f"{path} was not made from {lhe_path}: its event {event} (counting from 0) does "
                "not match the LHE event of its Event.Number."
            )
        theirs = columns_of(ak.to_packed(partners.data))
        scaled = rescaled(theirs, partners.column("weight"), events.column("weight"))
        ours = {n: v for n, v in columns_of(events.data).items() if not n.startswith("Event.")}
        facts = {name: getattr(lhe.sample, name) for name in _FROM_LHE}
        facts["notes"] = (*lhe.sample.notes, *events.sample.notes)
        yield Events(records(theirs | scaled | ours), events.sample).with_sample(**facts)
