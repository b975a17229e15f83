"""The page of a comparison of reconstruction methods."""

from collections.abc import Mapping

from polvbs.report.drawing import Plot
from polvbs.report.neutrino import wording
from polvbs.report.neutrino.records import Comparison
from polvbs.report.page import render


def render_page(results: Comparison, plots: Mapping[str, Plot]) -> str:
    """The text of `report.html`."""
    return render(
        "neutrino/page.html", results.title, plots, results.study, results=results, wording=wording
    )
