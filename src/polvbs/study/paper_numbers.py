"""Each paper's published numbers, matched with the same ones in a study's results."""

from collections.abc import Iterator
from typing import NamedTuple

from polvbs.report import wording
from polvbs.report.neutrino.records import Cell, Comparison
from polvbs.report.neutrino.wording import name_of
from polvbs.report.results import Results, ScanPoint

# From Lee et al., arXiv:1812.07591. The significances are the particle-based network's, by mjj cut.
_LEE_AUC = {
    "particle_network": 0.788,
    "dense_network": 0.762,
    "adaboost": 0.776,
    "leading_lepton_pt": 0.666,
    "delta_phi_jj": 0.591,
}
_LEE_SIGNIFICANCE = {("particle_network", 1500): 5.2, ("particle_network", 2000): 4.1}
_LEE_FITTED = ("particle_network", "leading_lepton_pt", "delta_phi_jj")


class Number(NamedTuple):
    """A result of the paper's method, with the paper's value in it, and that of our own method."""

    table: str
    name: str
    ours: Cell
    best: Cell | None
    is_result: bool = True


def _half_width(point: ScanPoint) -> Cell:
    upper = point.fraction.value if point.fraction.upper is None else point.fraction.upper
    return Cell(value=100 * point.fraction.value, error=50 * (upper - point.fraction.lower))


def lee2018(results: Results) -> Iterator[Number]:
    """The AUCs, and the significances and fitted fractions at each mjj cut."""

    def auc(method: str) -> Cell:
        curve = results.roc[method]
        return Cell(value=curve.auc, error=curve.error, paper=_LEE_AUC.get(method))

    def significance(method: str, point: ScanPoint) -> Cell:
        paper = _LEE_SIGNIFICANCE.get((method, round(point.mjj)))
        return Cell(value=point.significance, error=point.significance_error, paper=paper)

    for method in filter(results.roc.__contains__, _LEE_AUC):
        yield Number(
            "AUC of LL against LT + TT", wording.METHODS[method], auc(method), auc("tagger")
        )
    tagger = {point.mjj: point for point in results.mjj_scan.get("tagger", ())}
    for method in _LEE_FITTED:
        for point in results.mjj_scan.get(method, ()):
            name, best = (
                f"{wording.METHODS[method]}, mjj > {point.mjj:g} GeV",
                tagger.get(point.mjj),
            )
            table = "Expected significance in σ, signal only"
            yield Number(
                table, name, significance(method, point), significance("", best) if best else None
            )
            table = "Fitted LL fraction in %, with half its 68% interval"
            yield Number(table, name, _half_width(point), _half_width(best) if best else None)


def grossi2020(results: Comparison) -> Iterator[Number]:
    """Every cell of the tables that the paper has too."""
    for channel in results.channels.values():
        for key, table in channel.tables.items():
            for row, cells in table.rows.items():
                beside = channel.tables["table1"] if row == "correct_choices" else table
                own = beside.rows.get("tagger") or beside.rows.get("posterior", {})
                for column, cell in cells.items():
                    if cell.paper is not None:
                        name = f"{name_of(row)}, {table.columns[column]}"
                        best = own.get(column.removesuffix("_alone"))
                        yield Number(table.title, name, cell, best, key != "table6")
