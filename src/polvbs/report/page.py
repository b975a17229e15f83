"""The report as one HTML page that needs no other file and no network."""

import base64
import json
from collections.abc import Mapping

import jinja2

from polvbs import __version__
from polvbs.report import wording
from polvbs.report.plots import CREATOR, Plot
from polvbs.report.results import Results


def render_page(results: Results, plots: Mapping[str, Plot]) -> str:
    """The text of `report.html`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("polvbs.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        results=results,
        images={name: base64.b64encode(plot.svg).decode() for name, plot in plots.items()},
        settings=json.dumps(results.study, indent=2, ensure_ascii=False),
        wording=wording,
        creator=CREATOR,
        version=__version__,
    )
