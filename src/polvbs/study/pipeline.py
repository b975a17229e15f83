"""The whole study, from events to a report."""

from pathlib import Path

import numpy as np

from polvbs.core.progress import Progress, silent
from polvbs.events.observables import observables
from polvbs.learn.network import CLASSES
from polvbs.learn.settings import Recipe
from polvbs.learn.storage import check_tagger_folder, save_tagger
from polvbs.learn.tagger import Tagger, train_folds
from polvbs.report.results import Results
from polvbs.study import diagnostics
from polvbs.study.caveats import sample_notes
from polvbs.study.measuring import SINGLE_VARIABLES, Scored, measure_all
from polvbs.study.outputs import check_report_folder, write_report
from polvbs.study.reduction import Reduced
from polvbs.study.samples import Gathered, gather
from polvbs.study.settings import Study


def _gather_and_train(study: Study, progress: Progress) -> tuple[Gathered, Tagger]:
    recipe = Recipe(
        frame=study.frame,
        seed=study.seed,
        detector=study.detector,
        selection=study.selection,
        training=study.tagger,
    )
    gathered = gather(study, recipe, progress)
    signal = gathered.signal
    labels = np.stack([signal.weights[name] for name in CLASSES], axis=1)
    return gathered, train_folds(signal.candidates, labels, signal.numbers, recipe, progress)


def train_tagger(
    study: Study, out: Path | str | None = None, *, progress: Progress = silent
) -> Tagger:
    """Train on the study's events, and save the tagger in the folder `out` if one is given."""
    if out is not None:
        check_tagger_folder(Path(out))
    _, tagger = _gather_and_train(study.with_covering_cuts(), progress)
    if out is not None:
        save_tagger(tagger, out)
    return tagger


def _scored(tagger: Tagger, events: Reduced) -> Scored:
    values = observables(events.candidates)
    score = tagger.scores(events.candidates, events.numbers)[:, 0]
    return Scored({"tagger": score} | {v: values[v] for v in SINGLE_VARIABLES}, events.weights)


def run_study(
    study: Study | None = None, out: Path | str | None = None, *, progress: Progress = silent
) -> Results:
    """Run a study, or the default one.

    With a folder `out`, it writes `report.html`, `results.json`, `tagger` and `plots` there.
    """
    study = (study or Study()).with_covering_cuts()
    if out is not None:
        check_tagger_folder(Path(out) / "tagger")
        check_report_folder(Path(out))
    gathered, tagger = _gather_and_train(study, progress)
    signal, scored = gathered.signal, _scored(tagger, gathered.signal)
    variations = {
        name: (_scored(tagger, up), _scored(tagger, down))
        for name, (up, down) in gathered.variations.items()
    }
    results = measure_all(
        scored,
        variations,
        study,
        samples=[sample for _, sample in gathered.samples],
        detector=study.detector if gathered.simulated_here else None,
        notes=[*gathered.notes, *sample_notes(gathered.samples, study.selection)],
        progress=progress,
    )
    progress("Reporting", 0)
    unused = {"generate"} if study.samples else None
    results = results.model_copy(
        update={
            "cut_flow": diagnostics.cut_flow(signal, gathered.data, study.fit.luminosity),
            "distributions": diagnostics.distributions(signal),
            "overtraining": diagnostics.overtraining(tagger, signal, scored.variables["tagger"]),
            "study": study.model_dump(mode="json", exclude=unused),
        }
    )
    if out is not None:
        save_tagger(tagger, Path(out) / "tagger")
        write_report(results, Path(out))
    progress("Reporting", 1)
    return results
