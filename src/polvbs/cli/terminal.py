"""Progress on standard error, which leaves standard output to results."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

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
