"""The commands `run`, `init`, `train`, `predict` and `fit`."""

from pathlib import Path
from typing import Annotated

import typer

from polvbs.cli.options import AsJson, Preset
from polvbs.cli.terminal import shown_progress
from polvbs.core.errors import InputError

commands = typer.Typer()

StudyOption = Annotated[Path | None, typer.Option("--study", help="A study file.")]


@commands.command()
def run(
    study: Annotated[
        Path | None, typer.Argument(help="A study file. Without one, the default study runs.")
    ] = None,
    preset: Preset = None,
    out: Annotated[Path, typer.Option(help="The folder for the outputs.")] = Path("results"),
    as_json: AsJson = False,
) -> None:
    """Run a whole study, from events to a report."""
    from polvbs.study.loading import load_study

    settings = load_study(study, preset)
    from polvbs.report.wording import summary
    from polvbs.study.pipeline import run_study

    with shown_progress() as progress:
        results = run_study(settings, out, progress=progress)
    text = f"{summary(results)}\nThe report is {out / 'report.html'}\n"
    typer.echo(results.to_json() if as_json else text, nl=False)


@commands.command()
def init(
    file: Annotated[Path, typer.Argument(help="The file to write.")] = Path("study.toml"),
    preset: Preset = None,
) -> None:
    """Write a commented study file."""
    from polvbs.study.template import init_study

    init_study(file, preset)
    typer.echo(f"Wrote {file}. Edit it, then: polvbs run {file}")


@commands.command()
def train(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Files of events, each one sample, in place of the study's; or a study file."
        ),
    ] = None,
    study: StudyOption = None,
    preset: Preset = None,
    out: Annotated[Path, typer.Option(help="The folder for the tagger.")] = Path("tagger"),
) -> None:
    """Train the tagger alone."""
    from polvbs.io.settings import Source
    from polvbs.study.loading import load_study

    studies = [path for path in files or () if path.suffix.lower() == ".toml"] + (
        [study] if study else []
    )
    if len(studies) > 1:
        raise InputError(f"Give one study file, not both {studies[0]} and {studies[1]}.")
    settings = load_study(studies[0] if studies else None, preset)
    if events := [path for path in files or () if path not in studies]:
        samples = tuple(Source(files=(str(path),)) for path in events)
        settings = settings.model_copy(update={"samples": samples}).in_folder(Path())
    from polvbs.study.pipeline import train_tagger

    with shown_progress() as progress:
        train_tagger(settings, out, progress=progress)
    typer.echo(f"Wrote the tagger {out}, for the {settings.frame} frame.")


@commands.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A tagger's folder.")],
    file: Annotated[Path, typer.Argument(help="A file of events, or a study file (.toml).")],
    out: Annotated[Path, typer.Option(help="The file to write: .parquet, .root or .csv.")],
    sample: Annotated[str | None, typer.Option(help="Which of a study's samples.")] = None,
) -> None:
    """Score the events that pass a tagger's selection."""
    from polvbs.study.prediction import predict_file

    with shown_progress() as progress:
        read, written = predict_file(model, file, out, sample=sample, progress=progress)
    typer.echo(f"Wrote {out}: {written:,} of {read:,} events pass the tagger's selection.")


@commands.command()
def fit(
    files: Annotated[list[Path], typer.Argument(help="Parquet files from `polvbs predict`.")],
    study: StudyOption = None,
    preset: Preset = None,
    out: Annotated[Path | None, typer.Option(help="A .json file for the results.")] = None,
    as_json: AsJson = False,
) -> None:
    """Fit scored events for the expected LL fraction and significance."""
    from polvbs.report.wording import summary
    from polvbs.study.fitting import fit_scores
    from polvbs.study.loading import load_study

    with shown_progress() as progress:
        results = fit_scores(files, load_study(study, preset), out, progress=progress)
    typer.echo(results.to_json() if as_json else summary(results) + "\n", nl=False)
