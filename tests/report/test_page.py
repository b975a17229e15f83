import base64
import re
from html.parser import HTMLParser

import numpy as np
import pytest

from polvbs.fit.inference import measure
from polvbs.fit.settings import Fit
from polvbs.fit.templates import Weighted, fill
from polvbs.learn.roc import roc
from polvbs.report.page import render_page
from polvbs.report.plots import draw_plots
from polvbs.report.results import Results
from polvbs.report.wording import summary

TYPED = "<b>$x_1 & {{ 7 * 7 }} [red]"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.text, self.tags, self.addresses = "", set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def results():
    """A fit of one bin, which measures nothing and must say so."""
    x = np.linspace(0, 1, 200)
    weights = {"LL": x, "LT": 1 + 0 * x, "TT": 2 - x, "nonresonant": -0.1 * x}
    found = measure(fill(Weighted(x, weights), np.array([])), Fit())
    return Results(
        title=TYPED,
        frame="partonic",
        luminosity=3000,
        energy=None,
        yields={part: w.sum() for part, w in weights.items()},
        uncertainties=(TYPED,),
        omitted=("All backgrounds.",),
        notes=(TYPED,),
        measurements={"tagger": found},
        roc={"tagger": roc(x, weights["LL"], weights["TT"])},
        study={"title": TYPED},
    )


@pytest.fixture(scope="module")
def plots(results):
    return draw_plots(results)


def test_users_text_appears_as_typed(results, plots):
    page = Page(render_page(results, plots))
    assert page.text.count(TYPED) == 5
    assert "b" not in page.tags
    assert TYPED in summary(results)


def test_the_result_and_its_warnings_come_first(results, plots):
    text = Page(render_page(results, plots)).text
    order = ["signal only", "partonic frame, 3000/fb", "no upper end", "All backgrounds.", "ROC"]
    places = [text.index(words) for words in order]
    assert places == sorted(places)
    assert "Warning, Tagger: The interval has no upper end." in summary(results)


def test_the_page_needs_nothing_else(results, plots):
    page = Page(render_page(results, plots))
    assert "script" not in page.tags
    assert all(address.startswith("data:") for address in page.addresses)
    images = [base64.b64decode(a.partition(",")[2]) for a in page.addresses if "svg" in a[:20]]
    assert sorted(images) == sorted(plot.svg for plot in plots.values())
    assert not any(re.search(rb'href="[^#]', image) for image in images)


def test_plots_are_repeatable_pdfs(results, plots):
    assert all(plot.pdf.startswith(b"%PDF") for plot in plots.values())
    assert draw_plots(results) == plots
