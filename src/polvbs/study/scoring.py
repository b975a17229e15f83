"""Training the methods on a study's samples, and what each makes of every selected event."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from polvbs.core.chunks import Mapper
from polvbs.core.progress import Progress
from polvbs.events.observables import Candidates
from polvbs.fit.templates import POLARISED, SIGNAL
from polvbs.learn.baselines import Baseline, train_baselines
from polvbs.learn.settings import Recipe
from polvbs.learn.storage import load_tagger
from polvbs.learn.tagger import Tagger, train_folds
from polvbs.study.records import Reduced, Rows
from polvbs.study.settings import Study
from polvbs.study.variables import discriminated, fitted_variables, tagger_scores

TrainingSet = tuple[Candidates, Mapping[str, np.ndarray], np.ndarray, Recipe]
"""The events, each class's weights, the events' numbers, and the recipe."""
_BLOCK = 100_000


@dataclass(frozen=True)
class Models:
    """All that is trained."""

    tagger: Tagger
    baselines: Mapping[str, Baseline]


def training_events(samples: Sequence[Reduced], study: Study) -> TrainingSet:
    """With a class for each polarisation and each background."""

    def classes(rows: Rows) -> Rows:
        weights = {p: w for p, w in rows.weights.items() if p in POLARISED or p not in SIGNAL}
        return replace(rows, weights=weights)

    rows = Rows.join([classes(rows) for rows in discriminated(samples, study)])
    recipe = Recipe(
        frame=study.frame,
        seed=study.seed,
        detector=next(iter(study.each_experiment().values())).detector,
        selection=study.selection,
        training=study.tagger,
    )
    return rows.candidates, rows.weights, rows.numbers, recipe


def starting_tagger(study: Study) -> Tagger | None:
    """The one that the study fine-tunes."""
    return load_tagger(study.folder / study.tagger.start) if study.tagger.start else None


def train(samples: Sequence[Reduced], study: Study, progress: Progress) -> Models:
    """The third stage: the tagger and the baselines."""
    candidates, weights, numbers, recipe = training_events(samples, study)
    tagger = train_folds(candidates, weights, numbers, recipe, progress, starting_tagger(study))
    events = candidates, weights, numbers, tagger.recipe
    return Models(tagger, train_baselines(*events, study.baselines, progress))


def _score(
    models: Models, study: Study, events: tuple[Candidates, np.ndarray]
) -> dict[str, np.ndarray]:
    values = tagger_scores(*models.tagger.scores(*events).T[: len(POLARISED)])
    values |= {name: baseline.score(*events) for name, baseline in models.baselines.items()}
    values |= fitted_variables(events[0], study)
    return {name: column.astype(np.float32) for name, column in values.items()}


def score(
    samples: Sequence[Reduced], models: Models, study: Study, mapper: Mapper, progress: Progress
) -> list[Reduced]:
    """The fourth stage: the samples with their `values`. Data get them only to be unblinded."""
    work, done = partial(_score, models, study), 0
    wanted = [sample.role != "data" or study.fit.unblind for sample in samples]
    tables = [rows for s, w in zip(samples, wanted, strict=True) if w for rows in s.all_rows()]

    def blocks(rows: Rows) -> list[slice]:
        return [slice(start, start + _BLOCK) for start in range(0, len(rows) or 1, _BLOCK)]

    results = mapper(
        work, ((r.candidates.take(b), r.numbers[b]) for r in tables for b in blocks(r))
    )

    def scored(rows: Rows) -> Rows:
        nonlocal done
        pieces, done = list(islice(results, len(blocks(rows)))), done + 1
        progress("Scoring events", done / len(tables))
        return replace(rows, values={n: np.concatenate([p[n] for p in pieces]) for n in pieces[0]})

    return [s.with_rows(scored) if w else s for s, w in zip(samples, wanted, strict=True)]
