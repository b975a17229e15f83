"""Progress on standard error, which leaves standard output to results."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

from polvbs.core.progress import Progress


@contextmanager
def shown_progress() -> Iterator[Progress]:
    """A `Progress` that draws a bar a stage on a terminal, and prints a line a stage in a log."""
    if not sys.stderr.isatty():
        seen: set[str] = set()

        def log(stage: str, done: float) -> None:
            if stage not in seen:
                seen.add(stage)
                print(f"{stage} ...", file=sys.stderr, flush=True)

        yield log
        return

    from rich import console, progress

    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
    )
    tasks: dict[str, progress.TaskID] = {}

    def draw(stage: str, done: float) -> None:
        if stage not in tasks:
            tasks[stage] = bars.add_task(stage, total=1)
        bars.update(tasks[stage], completed=done)

    with bars:
        yield draw


def show_summary(summary: dict[str, Any], out: Path | None, as_json: bool) -> None:
    """Print the count, cross section and fractions of the events that a command made."""
    if as_json:
        typer.echo(json.dumps(summary))
        return
    events = f"{summary['events']:,} events ({summary['effective_events']:,.0f} effective)"
    typer.echo(f"{events} written to {out}" if out else f"{events}, not written: there is no --out")
    if summary["cross_section_fb"] is not None:
        error = f" ± {summary['error_fb']:.2g}" if summary["error_fb"] else ""
        typer.echo(f"Cross section: {summary['cross_section_fb']:.5g}{error} fb")
    if summary["fractions"]:
        typer.echo(f"Fractions in the {summary['frame']} frame:")
    for part, fraction in summary["fractions"].items():
        if fraction:
            typer.echo(f"  {part:<13}{fraction:8.2%} ± {summary['fraction_errors'][part]:.2%}")
    for note in summary["notes"]:
        typer.echo(f"Note: {note}")
