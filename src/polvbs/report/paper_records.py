"""A paper's numbers beside those of polvbs."""

import math
from collections.abc import Iterator

from polvbs.core.settings import Settings
from polvbs.report.neutrino.records import Cell
from polvbs.report.results import results_text

_ERRORS, _PAPER_ERROR = 3.0, 0.001
"""A difference counts if it is this many errors. The papers give none, so theirs is a last digit."""


class Line(Settings):
    """One of the paper's numbers."""

    name: str
    paper: float | None
    ours: Cell
    """From the paper's method."""
    best: Cell | None
    """From polvbs' own method."""
    variants: dict[str, Cell]
    """From the paper's method, in each variant of the study that has it."""

    def _differs(self, cell: Cell) -> bool:
        error = math.hypot(cell.error or 0, _PAPER_ERROR)
        return self.paper is not None and abs(cell.value - self.paper) > _ERRORS * error

    @property
    def verdict(self) -> str:
        """Whether it agrees, or how much of the difference the nearest variant removes."""
        if self.paper is None:
            return ""
        if not self._differs(self.ours):
            return "agrees"
        paper, names = self.paper, list(self.variants)
        nearest = min(names, key=lambda name: abs(self.variants[name].value - paper), default=None)
        if nearest and not self._differs(self.variants[nearest]):
            return f"agrees with {nearest}"
        removed = (
            1 - abs((self.variants[nearest].value - paper) / (self.ours.value - paper))
            if nearest
            else 0
        )
        return f"{nearest} removes {removed:.0%}" if removed >= 0.5 else "unexplained"


class Reproduction(Settings):
    """All that `polvbs reproduce` finds."""

    title: str
    full: bool
    """Whether the samples have the paper's sizes."""
    variants: dict[str, str]
    """What each changes."""
    control: str | None = None
    """A variant that has only the others' smaller size. Their numbers are then the main study's,
    times their ratio to it."""
    tables: dict[str, tuple[Line, ...]]
    """By title."""
    auc: dict[str, float]
    significance: dict[str, float]

    def to_json(self) -> str:
        """The text of `results.json`."""
        return results_text(self.model_dump(mode="json"))

    def summary(self) -> Iterator[str]:
        """Lines for a terminal."""
        row = "  {:<46}{:>8}{:>19}{:>12}  {}".format
        for title, lines in self.tables.items():
            if published := [line for line in lines if line.paper is not None]:
                yield title
                yield row("", "Paper", "Here", "Our method", "").rstrip()
            for line in published:
                best = line.best.text(False) if line.best else ""
                yield row(line.name, f"{line.paper:g}", line.ours.text(), best, line.verdict)
