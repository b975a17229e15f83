"""A study's events, generated or read, split into polarisations and reduced."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from polvbs.core.chunks import Threads
from polvbs.core.errors import InputError
from polvbs.core.progress import Progress
from polvbs.detector.response import is_reconstructed
from polvbs.events.frames import Frame
from polvbs.events.table import Events, Sample
from polvbs.fit.templates import POLARISED
from polvbs.io.assembly import RECONSTRUCTED
from polvbs.io.settings import Source
from polvbs.io.sources import read_source
from polvbs.learn.settings import Recipe
from polvbs.study.channels import channel_names, channels, with_truth
from polvbs.study.matching import Overlap, overlap
from polvbs.study.reduction import Reduced, check_treated, join, reduce
from polvbs.study.settings import Study

_CHUNK = 100_000


@dataclass(frozen=True)
class Gathered:
    """All the events of a study."""

    signal: Reduced
    variations: Mapping[str, tuple[Reduced, Reduced]]
    """The whole signal again, with each variation up and down."""
    data: Reduced | None
    samples: list[tuple[str, Sample]]
    simulated_here: bool
    """Whether any sample took the study's detector response."""
    notes: tuple[str, ...]


def has_parts(events: Events) -> bool:
    """Whether the weight is split into LL, LT and TT."""
    return set(POLARISED) <= set(events.parts)


def _lacks(events: Events) -> Iterator[str]:
    """What keeps a sample from being the same-sign WW signal, or data."""
    sample, truth = events.sample, bool(with_truth(events).any())
    if not len(events):
        yield "events"
    elif not truth and not is_reconstructed(events):
        names = ", ".join(name for name in RECONSTRUCTED if name not in events)
        yield f"either the hard process or reconstructed {names}"
    elif not sample.is_data and not channels(events, truth).any():
        yield "events with two leptons of the same charge"
    if sample.is_data:
        return
    if sample.order not in ("ew", None):
        yield f"a purely electroweak amplitude (its order is {sample.order})"
    if sample.cross_section_fb is None:
        yield "a cross section (give cross_section_fb)"
    partly_polarised = "{" in (sample.process or "") and not sample.polarisation
    if partly_polarised or sample.polarisation not in (None, *POLARISED):
        yield "either no polarisation, or one of LL, LT (with TL) and TT"
    elif not (sample.polarisation or has_parts(events) or truth):
        yield "a polarisation (declare it, or keep the hard process so that it can be reweighted)"
    elif (sample.polarisation or not truth) and sample.frame is None:
        yield "the frame of its polarisation (give frame)"


def check_usable(name: str, events: Events) -> None:
    """Refuse a sample that is no same-sign WW sample, with all that it lacks."""
    if lacks := list(_lacks(events)):
        raise InputError(
            f"A same-sign WW study cannot use the sample '{name}'. It lacks: {'; '.join(lacks)}."
        )


def _in_frame(name: str, events: Events, frame: Frame) -> Events:
    """The events with a polarisation, or its parts, in `frame`."""
    sample = events.sample
    if sample.frame == frame and (sample.polarisation or has_parts(events)):
        return events
    if sample.polarisation or not with_truth(events).any():
        raise InputError(
            f"The polarisation of '{name}' is in the {sample.frame} frame, but the study's frame "
            f'is {frame}. Set frame = "{sample.frame}" in the study.'
        )
    from polvbs.amplitudes.reweighting import reweight

    return reweight(events, frame)


def _reduce_in_chunks(events: Events, recipe: Recipe) -> Reduced:
    chunks = (events[start : start + _CHUNK] for start in range(0, len(events) or 1, _CHUNK))
    return join(list(Threads()(lambda chunk: reduce(chunk, recipe), chunks)))


def _generated(study: Study, recipe: Recipe, progress: Progress) -> Gathered:
    from polvbs.generate.generator import generate_chunks

    settings = study.generate
    if settings.process != "ssww":
        raise InputError(
            f"The analysis needs two same-sign leptons from WW, which the process "
            f"'{settings.process}' lacks. Set generate.process = \"ssww\", or use "
            "`polvbs generate` for the events alone."
        )
    if settings.order != "ew" or settings.polarisation:
        raise InputError(
            "The analysis needs the electroweak signal with all its polarisations. Set "
            'generate.order = "ew", and leave out generate.polarisation.'
        )
    chunks = generate_chunks(
        settings,
        seed=study.seed,
        frame=study.frame,
        all_frames=False,
        progress=progress,
        folder=study.folder,
    )
    done = list(Threads()(lambda chunk: (reduce(chunk, recipe), chunk.sample), chunks))
    signal = join([piece for piece, _ in done])
    return Gathered(signal, {}, None, [("Generated", done[-1][1])], True, ())


def _name(source: Source) -> str:
    """Not the file's name alone, which MadGraph makes the same for every run."""
    return source.name or source.files[0]


def _coverage_note(signal: list[Events], shared: Overlap) -> tuple[str, ...]:
    """The channels that the yields stand for, unless the overlap's own note names them."""
    if shared.channels or not shared.from_truth:
        return ()
    codes = {code for events in signal for code in np.unique(channels(events, True)).tolist()}
    return (f"The yields are for the channels in the samples: {channel_names(codes - {0})}.",)


def _read(study: Study, recipe: Recipe, progress: Progress) -> Gathered:
    simulated: list[tuple[Source, Events]] = []
    recorded: list[tuple[Source, Events]] = []
    for done, source in enumerate(study.samples):
        progress("Reading the samples", done / len(study.samples))
        events = read_source(source, study.folder)
        check_usable(_name(source), events)
        (recorded if events.sample.is_data else simulated).append((source, events))
    progress("Reading the samples", 1)
    if not simulated:
        raise InputError("The study's samples are all data; it lacks a simulated signal sample.")
    shared = overlap([(_name(source), events) for source, events in simulated])

    def prepared(source: Source, events: Events) -> Events:
        return _in_frame(_name(source), shared.restrict(events), study.frame)

    progress("Splitting and selecting events", 0)
    simulated = [(source, prepared(source, events)) for source, events in simulated]
    nominal = [_reduce_in_chunks(events, recipe) for _, events in simulated]

    def varied(variation: str, side: Literal["up", "down"]) -> Reduced:
        pieces = list(nominal)
        for index, (source, _) in enumerate(simulated):
            if variation in source.variations:
                events = read_source(source, study.folder, (variation, side))
                pieces[index] = _reduce_in_chunks(prepared(source, events), recipe)
        return join(pieces)

    names = sorted({name for source, _ in simulated for name in source.variations})
    variations = {name: (varied(name, "up"), varied(name, "down")) for name in names}
    data = [_reduce_in_chunks(events, recipe) for _, events in recorded]
    progress("Splitting and selecting events", 1)
    return Gathered(
        signal=join(nominal),
        variations=variations,
        data=join(data) if data else None,
        samples=[(_name(source), events.sample) for source, events in simulated + recorded],
        simulated_here=not all(is_reconstructed(events) for _, events in simulated),
        notes=shared.notes + _coverage_note([events for _, events in simulated], shared),
    )


def gather(study: Study, recipe: Recipe, progress: Progress) -> Gathered:
    """The study's samples or, if it names none, newly generated events."""
    gathered = (_read if study.samples else _generated)(study, recipe, progress)
    signal = gathered.signal
    if not signal.counts[-1]:
        last = signal.counts.argmin()
        raise InputError(
            f"No simulated event passes the selection: none of {signal.counts[0]} is left after "
            f"the cut '{signal.cuts[last]}'."
        )
    check_treated(signal.weights)
    return gathered
