"""Polarisation weights for a sample that another generator made."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import chain, combinations, compress
from typing import NamedTuple

import numpy as np

from polvbs.amplitudes.parameters import DEFAULT_ALPHA_S, Parameters, from_card
from polvbs.amplitudes.projection import balance_incoming
from polvbs.amplitudes.recursion import Decay
from polvbs.amplitudes.resonant import Resonant, weight_parts
from polvbs.amplitudes.rules import QUARKS, Model, boson_of
from polvbs.amplitudes.subprocesses import Ids, Subprocess, Subprocesses, is_supported
from polvbs.core.chunks import Mapper, Threads
from polvbs.core.compiled import kernel
from polvbs.core.errors import InputError
from polvbs.core.settings import check_choice
from polvbs.events.frames import FRAMES, Frame
from polvbs.events.hard_process import hard_process
from polvbs.events.kinematics import four, pt, put
from polvbs.events.table import PARTS, Events, Order, Sample
from polvbs.io.assembly import noted

Structure = tuple[Subprocess, list[int]]
"""A resonant subprocess, and which of an event's particles takes each of its places."""

_CHUNK = 32_768
_COLUMNS = [f"w_{part}" for part in PARTS]
_IMBALANCE = 5e-3
"""The share of an event's scalar pT sum that may be out of balance: far above any rounding."""
_STANDARD_MODEL = re.compile(r"(loop_)?sm(-\w+)?", re.IGNORECASE)


@kernel
def _repair(momenta: np.ndarray) -> np.ndarray:
    """Make events exactly massless and balanced, in place. False where that is no rounding."""
    sound = np.zeros(len(momenta), np.bool_)
    for event in range(len(momenta)):
        x = y = total = 0.0
        for particle in range(2, 8):
            p = four(momenta, event, particle)
            x, y, total = x + p[1], y + p[2], total + pt(p)
        sound[event] = np.hypot(x, y) < _IMBALANCE * total
        for particle in range(2, 8):
            p = four(momenta, event, particle)
            px, py = p[1] - x * pt(p) / total, p[2] - y * pt(p) / total
            put(momenta, event, particle, (np.sqrt(px * px + py * py + p[3] * p[3]), px, py, p[3]))
        balance_incoming(momenta, event)
    return sound


def _decay_choices(ids: Ids, both: bool) -> Iterator[tuple[Decay, ...]]:
    """Each way to find a leptonic W in the final state, with a second boson if there is one."""
    pairs = [
        Decay(boson, i, j, polarised=abs(boson) == 24 and abs(ids[i]) not in QUARKS)
        for i, j in combinations(range(2, 8), 2)
        if (boson := boson_of(ids[i], ids[j]))
    ]
    if not both and sum(abs(pdg) in QUARKS or pdg == 21 for pdg in ids[2:]) == 4:
        yield from ((decay,) for decay in pairs if decay.polarised)
        return
    for first, second in combinations(sorted(pairs, key=lambda decay: not decay.polarised), 2):
        legs = {first.first, first.second, second.first, second.second}
        leptons_left = any(10 < abs(ids[i]) < 17 for i in range(2, 8) if i not in legs)
        if first.polarised and len(legs) == 4 and not leptons_left:
            yield first, second


@cache
def _structures(ids: Ids, both: bool) -> list[Structure]:
    """The resonant subprocesses that give these particles.

    Their squares add: an event's own W records are not needed, and identical leptons are treated
    as the generator treated them.
    """
    found = []
    for decays in _decay_choices(ids, both) if is_supported(ids) else ():
        order = [0, 1, *(leg for decay in decays for leg in (decay.first, decay.second))]
        order += [leg for leg in range(8) if leg not in order]
        placed = tuple(d._replace(first=2 + 2 * i, second=3 + 2 * i) for i, d in enumerate(decays))
        found.append((Subprocess(tuple(ids[leg] for leg in order), placed), order))
    return found


def names_two_bosons(sample: Sample) -> bool:
    """Whether a resonant sample decays two bosons: `p p > w+ w+ j j, ...`, or nothing says."""
    production = re.split("[,;]", (sample.process or "w w").lower())[0]
    return sample.amplitude != "full" and len(re.findall(r"\b[wz]\b", production)) != 1


def _assumptions(sample: Sample, name: str) -> tuple[Parameters, Order, list[str]]:
    """The parameters and order that made a sample, and a note for each that it does not state."""
    if sample.polarisation or "{" in (sample.process or ""):
        state = sample.polarisation or sample.process
        raise InputError(f"{name} is polarised ({state}); only an unpolarised sample can be split.")
    if sample.model and not _STANDARD_MODEL.fullmatch(sample.model):
        raise InputError(
            f"{name} was made with the model '{sample.model}'; only Standard Model samples can be "
            "reweighted."
        )
    if sample.amplitude is None:
        raise InputError(
            f"{name} does not say which amplitude made it. Declare its amplitude: 'resonant' for "
            "decay chains, 'projected' for those projected on shell, or 'full' for every diagram."
        )
    notes = []
    if not sample.param_card:
        notes.append("The sample has no param card; reweighting took MadGraph's default masses.")
    if not sample.order:
        notes.append("The sample does not state its order; reweighting took it as electroweak.")
    parameters = from_card(sample.param_card, name) if sample.param_card else Parameters()
    return parameters, sample.order or "ew", notes


class _Chunk(NamedTuple):
    """Events as the amplitudes take them."""

    flavours: list[Ids]
    """The different lists of particles. That of an unsound event is all 0."""
    flavour: np.ndarray
    """Each event's index in `flavours`."""
    momenta: np.ndarray
    alpha_s: np.ndarray


def _prepare(events: Events) -> _Chunk:
    pdg, momenta, _ = hard_process(events, least=9)
    pdg, extra, momenta = pdg[:, :8], pdg[:, 8] != 0, np.ascontiguousarray(momenta[:, :8])
    sound = _repair(momenta) & ~extra & (np.abs(pdg) < 128).all(axis=1)
    if "ckm" in (events.sample.model or "").lower():
        # Any quark line may change generation, so all are taken as the first.
        pdg = np.where(np.isin(np.abs(pdg), (3, 4)), pdg - 2 * np.sign(pdg), pdg)
    packed = np.ascontiguousarray(pdg * sound[:, None], np.int8).view(np.int64)[:, 0]
    unique, flavour = np.unique(packed, return_inverse=True)
    flavours = [tuple(row) for row in unique.view(np.int8).reshape(-1, 8).tolist()]
    alpha_s = events.column("alpha_s") if "alpha_s" in events else np.zeros(len(events))
    return _Chunk(flavours, flavour, momenta, np.where(alpha_s > 0, alpha_s, DEFAULT_ALPHA_S))


def _resonant_squares(
    chunk: _Chunk,
    structures: list[list[Structure]],
    frame: Frame,
    amplitude: Callable[..., Resonant],
) -> dict[str, np.ndarray]:
    """Each polarisation's square and the `unpolarised` one, summed over each event's structures."""
    count = len(chunk.flavour)
    squares: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(count))
    kinds = [tuple(d.polarised for d in each[0][0].decays) if each else () for each in structures]
    for kind in sorted(set(kinds) - {()}):
        chosen = [each if own == kind else [] for each, own in zip(structures, kinds, strict=True)]
        processes, orders = zip(*chain(*chosen), strict=True)
        # One row for each structure of each event.
        sizes = np.array([len(each) for each in chosen])
        owner = np.repeat(np.arange(count), sizes[chunk.flavour])
        rank = np.arange(len(owner)) - np.searchsorted(owner, owner)
        which = (np.cumsum(sizes) - sizes)[chunk.flavour[owner]] + rank
        ordered = chunk.momenta[owner[:, None], np.array(orders)[which]]
        total, parts = amplitude(processes).split(which, ordered, chunk.alpha_s[owner], frame)
        for part, square in (parts | {"unpolarised": total}).items():
            squares[part] += np.bincount(owner, square, count)
    return dict(squares)


def _full_square(
    chunk: _Chunk, wanted: np.ndarray, parameters: Parameters, order: Order
) -> np.ndarray:
    """The square of all diagrams for events of the `wanted` flavours, and 0 for the others."""
    processes = [Subprocess(ids) for ids in compress(chunk.flavours, wanted)]
    full = Subprocesses(processes, Model(parameters, complex_masses=True), order)
    which = np.maximum(np.cumsum(wanted) - 1, 0)[chunk.flavour]
    return full.squared(which, chunk.momenta, chunk.alpha_s)[:, 0] * wanted[chunk.flavour]


def _parts(
    events: Events, frame: Frame, parameters: Parameters, order: Order
) -> dict[str, np.ndarray]:
    """The `w_` columns of one chunk; of the polarisations, only those that it has."""
    sample, weight, chunk = events.sample, events.column("weight").astype(float), _prepare(events)
    structures = [_structures(ids, names_two_bosons(sample)) for ids in chunk.flavours]
    if not any(structures):
        return {"w_untreated": weight}
    full, projected = sample.amplitude == "full", sample.amplitude != "resonant"
    amplitude = partial(Resonant, parameters=parameters, order=order, projected=projected)
    with np.errstate(all="ignore"):  # whatever is not finite ends as untreated
        parts = _resonant_squares(chunk, structures, frame, amplitude)
        made_by = unpolarised = parts.pop("unpolarised")
        if full:
            made_by = _full_square(chunk, np.array([*map(bool, structures)]), parameters, order)
        treated = np.isfinite(made_by + unpolarised) & (made_by != 0)
        columns = weight_parts(weight, weight / made_by, unpolarised, parts, full)
    columns = {name: np.where(treated, column, 0) for name, column in columns.items()}
    return columns | {"w_untreated": np.where(treated, 0, weight)}


def _with_parts(events: Events, frame: Frame, mapper: Mapper) -> Events:
    name = str(events["file"][0]) if len(events) else "The sample"
    hard_process(events[:1])
    parameters, order, notes = _assumptions(events.sample, name)
    work = partial(_parts, frame=frame, parameters=parameters, order=order)
    chunks = list(mapper(work, (events[at : at + _CHUNK] for at in range(0, len(events), _CHUNK))))
    columns = {
        column: np.concatenate([c.get(column, np.zeros_like(c["w_untreated"])) for c in chunks])
        for column in _COLUMNS
        if any(column in chunk for chunk in chunks)
    }
    kept = [column for column in events.data.fields if column not in _COLUMNS]
    bare = noted(Events(events.data[kept], events.sample).with_sample(frame=frame), *notes)
    return bare.with_columns(**columns)


def reweight_chunks(
    chunks: Iterable[Events], frame: Frame = "ww", *, mapper: Mapper | None = None
) -> Iterator[Events]:
    """`reweight` for a stream of chunks. The first one decides which parts there are."""
    check_choice("frame", frame, FRAMES)
    parts: tuple[str, ...] = ()
    for chunk in chunks:
        events = _with_parts(chunk, frame, mapper or Threads())
        parts = parts or events.parts
        name = events["file"][0] if len(events) else "The sample"
        if not {"LL", "L"} & {*parts}:
            raise InputError(
                f"{name} has no event that can be reweighted: two partons to six particles, among "
                "them a W's lepton and neutrino, with no b or t quark, photon or extra parton."
            )
        if not {*events.parts} <= {*parts} or {"LL", "L"} <= {*parts}:
            raise InputError(f"{name} mixes events with one and two leptonic W; split it first.")
        absent = {f"w_{part}": np.zeros(len(events)) for part in parts if part not in events.parts}
        yield events.with_columns(**absent)


def reweight(events: Events, frame: Frame = "ww", *, mapper: Mapper | None = None) -> Events:
    """The events with their weight split into polarisations in `frame`, as `w_` columns.

    Each part is the weight times its squared amplitude over that which made the sample. The weight
    of an event that cannot be treated, such as one with an extra parton, goes to `w_untreated`.
    """
    return next(reweight_chunks([events], frame, mapper=mapper))
