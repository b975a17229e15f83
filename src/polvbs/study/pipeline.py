"""The whole study, from events to a report.

Its stages are `gathering.reduce_job` for each sample, `gathering.normalised`, `scoring.train`,
`scoring.score`, `measuring.fit_samples` and `outputs.write_report`.
"""

from pathlib import Path
from typing import Any

from polvbs.core.chunks import Mapper, Threads
from polvbs.core.progress import Progress, silent
from polvbs.learn.storage import check_tagger_folder, save_tagger
from polvbs.learn.tagger import train_folds
from polvbs.study.borrowing import read_all
from polvbs.study.diagnostics import with_diagnostics
from polvbs.study.gathering import gather
from polvbs.study.measuring import fit_samples
from polvbs.study.outputs import check_report_folder, write_report
from polvbs.study.scoring import TrainingSet, score, starting_tagger, train, training_events
from polvbs.study.settings import Study


def training_set(
    study: Study, progress: Progress = silent, mapper: Mapper | None = None
) -> TrainingSet:
    """The events that the study's tagger learns from."""
    study = study.with_covering_cuts()
    return training_events(gather(study, mapper or Threads(), progress), study)


def train_tagger(
    study: Study,
    out: Path | str | None = None,
    *,
    mapper: Mapper | None = None,
    progress: Progress = silent,
) -> Any:
    """Train on the study's events, and save the tagger in the folder `out` if one is given.

    It gives a `Tagger`, or the neutrino model of a study with a [reconstruction] table.
    """
    if study.reconstruction:
        from polvbs.study.neutrino.pipeline import train_reconstruction

        return train_reconstruction(study, out, progress=progress)
    if out is not None:
        check_tagger_folder(Path(out))
    start = starting_tagger(study)
    tagger = train_folds(*training_set(study, progress, mapper), progress, start)
    if out is not None:
        save_tagger(tagger, out)
    return tagger


def run_study(
    study: Study | None = None,
    out: Path | str | None = None,
    *,
    mapper: Mapper | None = None,
    progress: Progress = silent,
) -> Any:
    """Run a study, or the default one.

    It gives `Results`, or the comparison of a study with a [reconstruction] table. With a folder
    `out`, it writes the report, `results.json`, the tagger and the fit's templates there.
    """
    study, mapper = study or Study(), mapper or Threads()
    if study.reconstruction:
        from polvbs.study.neutrino.pipeline import run_reconstruction

        return run_reconstruction(study, out, mapper=mapper, progress=progress)
    study = study.with_covering_cuts()
    if out is not None:
        check_tagger_folder(Path(out) / "tagger")
        check_report_folder(Path(out))
    histograms = read_all(study)
    samples = gather(study, mapper, progress)
    models = train(samples, study, progress)
    if out is not None:
        save_tagger(models.tagger, Path(out) / "tagger")
    samples = score(samples, models, study, mapper, progress)
    directions = {name: baseline.direction for name, baseline in models.baselines.items()}
    fitted = fit_samples(samples, histograms, directions, study, mapper, progress)
    progress("Reporting", 0)
    results = with_diagnostics(fitted.results, samples, models, study)
    if out is not None:
        write_report(results, fitted.channels, Path(out))
    progress("Reporting", 1)
    return results
