"""Scoring a table or a file of events with a trained tagger."""

from collections.abc import Iterator
from pathlib import Path

from polvbs.core.chunks import Threads
from polvbs.core.errors import InputError
from polvbs.core.storage import protect_inputs
from polvbs.detector.response import detect
from polvbs.events.observables import observables
from polvbs.events.selection import select
from polvbs.events.table import Events
from polvbs.io.reading import read_chunks
from polvbs.io.writing import check_output, write
from polvbs.learn.network import CLASSES
from polvbs.learn.storage import load_tagger
from polvbs.learn.tagger import Tagger


def predict(tagger: Tagger, events: Events) -> Events:
    """The events that pass the tagger's selection, with all their columns and more.

    It adds `p_LL`, `p_LT` and `p_TT`, the main variables such as `mjj`, and reconstructed objects
    where there were none. An event's score depends on no other event.
    """
    recipe = tagger.recipe
    events = detect(events, recipe.detector, recipe.seed)
    selected = select(events, recipe.selection)
    events = events[selected.passed]
    scores = tagger.scores(selected.candidates, events.column("number")).T.copy()
    columns = {f"p_{name}": score for name, score in zip(CLASSES, scores, strict=True)}
    return events.with_columns(**observables(selected.candidates), **columns)


def predict_file(model: Path | str, file: Path | str, out: Path | str) -> tuple[int, int]:
    """Score a file of any size with the tagger in `model`. Gives the events read and written."""
    file, out = Path(file), Path(out)
    check_output(out)
    if out.name.endswith((".lhe", ".lhe.gz")):
        raise InputError(
            f"An LHE file cannot hold scores; write {out.stem} as Parquet, ROOT or CSV."
        )
    protect_inputs(out, [file])
    tagger = load_tagger(model)
    read = written = 0

    def scored() -> Iterator[Events]:
        nonlocal read, written
        results = Threads()(lambda chunk: (len(chunk), predict(tagger, chunk)), read_chunks(file))
        for size, chunk in results:
            read, written = read + size, written + len(chunk)
            yield chunk

    write(scored(), out)
    return read, written
