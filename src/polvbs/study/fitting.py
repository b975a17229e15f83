"""The fit alone, on events that a tagger has scored."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from polvbs.core.errors import InputError
from polvbs.core.progress import Progress, silent
from polvbs.detector.response import is_reconstructed
from polvbs.events.selection import select
from polvbs.events.table import Events
from polvbs.io.reading import read
from polvbs.report.results import Results
from polvbs.study.caveats import sample_notes
from polvbs.study.matching import Named, overlap
from polvbs.study.measuring import SINGLE_VARIABLES, Scored, measure_all
from polvbs.study.outputs import check_results_file, write_results
from polvbs.study.reduction import check_treated, join_weights, part_weights
from polvbs.study.samples import check_usable, has_parts
from polvbs.study.settings import Study

_COLUMNS = {"tagger": "p_LL"} | {name: name for name in SINGLE_VARIABLES}


def _named(table: Events | Path | str, position: int) -> Named:
    name, events = (
        (f"table {position}", table)
        if isinstance(table, Events)
        else (str(table), read(Path(table)))
    )
    if "p_LL" not in events or not is_reconstructed(events):
        raise InputError(f"'{name}' has no scores; make them with `polvbs predict`.")
    if not len(events):
        raise InputError(f"'{name}' is empty: no event passed the tagger's selection.")
    check_usable(name, events)
    if not (events.sample.is_data or events.sample.polarisation or has_parts(events)):
        raise InputError(
            f"'{name}' is unpolarised and has no polarisation weights; run `polvbs reweight` on it."
        )
    for column in _COLUMNS.values():
        if column in events and not np.isfinite(values := events.column(column)).all():
            row = np.isfinite(values).argmin()
            raise InputError(f"'{name}' has {values[row]} for {column} in row {row}.")
    return name, events


def fit_scores(
    tables: Sequence[Events | Path | str] | Events | Path | str,
    study: Study | None = None,
    out: Path | str | None = None,
    *,
    progress: Progress = silent,
) -> Results:
    """Fit what `predict` gave: one sample with polarisation weights, or LL, LT and TT samples.

    It takes the study's `[fit]` table, its `[selection]` if it sets one, and the samples' own
    frame. It writes the JSON file `out` if one is given.
    """
    study = study or Study()
    if out is not None:
        check_results_file(Path(out))
    tables = [tables] if isinstance(tables, Events | Path | str) else tables
    named = [_named(table, position) for position, table in enumerate(tables, 1)]
    simulated = [(name, events) for name, events in named if not events.sample.is_data]
    if not simulated:
        raise InputError("The fit lacks a simulated signal sample; data stay blind.")
    shared = overlap(simulated)
    signal, notes = [shared.restrict(events) for _, events in simulated], list(shared.notes)
    if "selection" in study.model_fields_set:
        signal = [events[select(events, study.selection).passed] for events in signal]
        notes.append("The study's selection is applied on top of the tagger's own.")
    if any(source.variations for source in study.samples):
        notes.append("The study's variations are left out; only a whole study fits them.")
    variables = {
        method: np.concatenate([events.column(column) for events in signal])
        for method, column in _COLUMNS.items()
        if all(column in events for events in signal)
    }
    weights = join_weights([part_weights(events) for events in signal])
    check_treated(weights)
    frame = signal[0].sample.frame
    if frame is None or ("frame" in study.model_fields_set and study.frame != frame):
        raise InputError(
            f"The frame of the polarisation in '{simulated[0][0]}' is {frame or 'unknown'}, but "
            f"the study's frame is {study.frame}."
        )
    notes += sample_notes([(name, events.sample) for name, events in named], None)
    results = measure_all(
        Scored(variables, weights),
        {},
        study.model_copy(update={"frame": frame}),
        samples=[events.sample for events in signal],
        detector=None,
        notes=notes,
        progress=progress,
    )
    if out is not None:
        write_results(results, Path(out))
    return results
