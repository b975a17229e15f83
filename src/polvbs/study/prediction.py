"""Scoring a table or a file of events with a trained tagger."""

from collections.abc import Iterator
from pathlib import Path

from polvbs.core.chunks import Threads
from polvbs.core.errors import InputError
from polvbs.core.progress import Progress, silent
from polvbs.core.storage import protect_inputs
from polvbs.detector.response import detect
from polvbs.events.observables import observables
from polvbs.events.selection import select
from polvbs.events.table import Events
from polvbs.io.sources import source_chunks
from polvbs.io.writing import check_output, write
from polvbs.learn.storage import load_tagger
from polvbs.learn.tagger import Tagger
from polvbs.study.caveats import notes_under
from polvbs.study.loading import load_sample


def predict(tagger: Tagger, events: Events) -> Events:
    """The events that pass the tagger's selection, with all their columns and more.

    It adds `p_LL` and `p_` for each other class, the main variables such as `mjj`, and
    reconstructed objects where there were none. An event's score depends on no other event.
    """
    recipe = tagger.recipe
    events = detect(events, recipe.detector, recipe.seed)
    selected = select(events, recipe.selection, recipe.training.columns)
    events = events[selected.passed]
    scores = tagger.probabilities(selected.candidates, events.column("number"))
    columns = observables(selected.candidates)
    columns |= {f"p_{name}": score for name, score in scores.items()}
    scored = events.with_columns(**{name: values.copy() for name, values in columns.items()})
    return scored.with_sample(notes=notes_under(recipe.selection, events.sample))


def predict_file(
    model: Path | str,
    file: Path | str,
    out: Path | str,
    *,
    sample: str | None = None,
    progress: Progress = silent,
) -> tuple[int, int]:
    """Score a file of any size with the tagger in `model`. Gives the events read and written.

    `file` may be a study file (.toml), with `sample` naming one of its samples if it has several.
    """
    file, out = Path(file), Path(out)
    if check_output(out).startswith(".lhe"):
        raise InputError(f"{out} cannot hold scores; write a .parquet, .root or .csv file.")
    source, folder = load_sample([file], sample)
    protect_inputs(out, [file, *source.inputs(folder)])
    tagger = load_tagger(model)
    read = written = 0

    def scored() -> Iterator[Events]:
        nonlocal read, written
        chunks = source_chunks(source, folder, progress=progress)
        for size, chunk in Threads()(lambda chunk: (len(chunk), predict(tagger, chunk)), chunks):
            read, written = read + size, written + len(chunk)
            yield chunk

    write(scored(), out)
    return read, written
