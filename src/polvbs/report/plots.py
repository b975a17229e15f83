"""The report's plots, in the LHC's style and in colours that colour-blind readers tell apart."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import matplotlib.style
import mplhep
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from polvbs.report import wording
from polvbs.report.results import Overtraining, Results

CREATOR = "polvbs report"
_STYLE = {
    "font.size": 15,
    "axes.labelsize": 16,
    "legend.fontsize": 14,
    "xtick.labelsize": 14,
    "ytick.labelsize": 14,
    "xtick.major.size": 8,
    "ytick.major.size": 8,
    "xtick.minor.size": 4,
    "ytick.minor.size": 4,
    "axes.linewidth": 1.2,
    "lines.linewidth": 2,
    "savefig.bbox": None,
    "svg.hashsalt": "polvbs",
}
# Okabe and Ito's palette. Line styles repeat the distinction.
_ORANGE, _BLUE, _SKY, _GREEN, _PURPLE = "#D55E00", "#0072B2", "#56B4E9", "#009E73", "#CC79A7"
_COLOURS = {"LL": _ORANGE, "LT": _SKY, "TT": _BLUE, "LT + TT": _BLUE, "interference": "black"}
_COLOURS |= {"nonresonant": _GREEN, "untreated": _PURPLE}
_COLOURS |= {"tagger": _ORANGE, "leading_lepton_pt": _BLUE, "delta_phi_jj": _GREEN}
_LINES = ("-", "--", ":")
_SYMBOLS = {
    "tagger": "Tagger score",
    "leading_lepton_pt": r"Leading lepton $p_\mathrm{T}$",
    "delta_phi_jj": r"$|\Delta\phi_\mathrm{jj}|$",
    "leading_jet_pt": r"Leading jet $p_\mathrm{T}$",
    "missing_pt": r"$p_\mathrm{T}^\mathrm{miss}$",
    "mjj": r"$m_\mathrm{jj}$",
    "delta_eta_jj": r"$|\Delta\eta_\mathrm{jj}|$",
    "mll": r"$m_{\ell\ell}$",
    "delta_phi_ll": r"$|\Delta\phi_{\ell\ell}|$",
}


@dataclass(frozen=True)
class Plot:
    """One plot, for the page and for a paper."""

    svg: bytes
    pdf: bytes


def _axis_label(name: str) -> str:
    return _SYMBOLS[name] + (" [GeV]" if name.endswith("_pt") or name.startswith("m") else "")


def _headroom(axes: Axes) -> None:
    axes.set_ylim(top=1.3 * axes.get_ylim()[1])


def _distribution(figure: Figure, results: Results, name: str) -> None:
    axes, shapes = figure.subplots(), results.distributions[name]
    for (part, shares), line in zip(shapes.shares.items(), _LINES, strict=True):
        axes.stairs(shares, shapes.edges, label=part, color=_COLOURS[part], ls=line, lw=2)
    axes.set(xlabel=_axis_label(name), ylabel="Share of events / bin")
    axes.margins(x=0)
    _headroom(axes)
    axes.legend(ncols=3, loc="upper center")


def _roc(figure: Figure, results: Results) -> None:
    axes = figure.subplots()
    for (method, curve), line in zip(results.roc.items(), _LINES, strict=False):
        rejection = 1 - np.array(curve.background_efficiency)
        label = f"{_SYMBOLS[method]}, AUC {curve.auc:.3f}"
        axes.plot(curve.signal_efficiency, rejection, line, color=_COLOURS[method], label=label)
    axes.set(xlabel="LL efficiency", ylabel="LT + TT rejection", xlim=(0, 1), ylim=(0, 1.05))
    axes.legend(loc="lower left")


def _scores(figure: Figure, check: Overtraining) -> None:
    axes, edges = figure.subplots(), np.array(check.test.edges)
    centres = (edges[1:] + edges[:-1]) / 2
    for name, marker in zip(check.test.shares, "os", strict=True):
        colour, test = _COLOURS[name], check.test
        axes.stairs(check.train.shares[name], edges, color=colour, lw=2, label=f"{name}, train")
        points = centres, test.shares[name], test.errors[name]
        axes.errorbar(*points, fmt=marker, ms=5, color=colour, label=f"{name}, test")
    axes.set(xlabel=_axis_label("tagger"), ylabel="Share of events / bin", yscale="log")
    axes.set(xlim=edges[[0, -1]], ylim=(max(axes.get_ylim()[0], 1e-5), 9))
    axes.legend(ncols=2, loc="upper right")


def _templates(figure: Figure, results: Results, method: str) -> None:
    axes, ratio = figure.subplots(
        2, sharex=True, height_ratios=(3, 1), gridspec_kw={"hspace": 0.08}
    )
    found = results.measurements[method]
    templates = {part: np.array(values) for part, values in found.templates.items()}
    total, null = np.sum(list(templates.values()), axis=0), np.array(found.fit_without_ll)
    edges, floor = np.arange(len(total) + 1), np.zeros(len(total))
    for part in ("TT", "LT", "LL"):
        top = floor + templates.pop(part)
        axes.stairs(top, edges, baseline=floor, fill=True, color=_COLOURS[part], label=part)
        floor = top
    for (part, values), line in zip(templates.items(), _LINES, strict=False):
        axes.stairs(values, edges, color=_COLOURS[part], ls=line, lw=1.5, label=wording.PARTS[part])
    points = {"fmt": "o", "ms": 4, "color": "black", "lw": 1.2}
    axes.errorbar(edges[:-1] + 0.5, total, np.sqrt(total), label="Expected data", **points)
    axes.set(ylabel="Events / bin", xlim=(0, len(total)))
    _headroom(axes)
    axes.legend(ncols=3, loc="upper center", fontsize=12, columnspacing=1)

    band = np.array(found.simulation_error) / total
    ratio.stairs(1 + band, edges, baseline=1 - band, fill=True, color="0.8")
    ratio.axhline(1, color="0.4", lw=1)
    ratio.errorbar(edges[:-1] + 0.5, total / null, np.sqrt(total) / null, **points)
    every = len(total) // 6 + 1
    ratio.set_xticks(edges[1:-1:every], [f"{edge:.3g}" for edge in found.boundaries[::every]])
    ratio.set_xticks(edges, minor=True)
    ratio.set_xlabel(_axis_label(method))
    ratio.set_ylabel("Data / fit\nwithout LL", loc="center", fontsize=13)


def _luminosity(figure: Figure, results: Results) -> None:
    axes = figure.subplots()
    for (method, found), line in zip(results.measurements.items(), _LINES, strict=False):
        curve = (0, *found.luminosities), (0, *found.significances)
        axes.plot(*curve, line, color=_COLOURS[method], label=_SYMBOLS[method])
    axes.margins(x=0)
    axes.set(
        xlabel=r"Integrated luminosity [fb$^{-1}$]", ylabel=r"Expected significance [$\sigma$]"
    )
    axes.set_ylim(bottom=0)
    _headroom(axes)
    axes.grid(axis="y", color="0.85", ls="-")
    axes.legend(loc="upper left")


def _render(draw: Callable[[Figure], None], results: Results) -> Plot:
    figure = Figure(figsize=(7, 5.6))
    figure.subplots_adjust(left=0.16, right=0.96, bottom=0.13, top=0.93)
    draw(figure)
    heading = figure.axes[0]
    heading.set_title("Simulation, signal only", loc="left", style="italic", fontsize=13)
    conditions = wording.conditions(results).replace("/fb", " fb$^{-1}$")
    heading.set_title(conditions, loc="right", fontsize=13)
    svg, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Creator": CREATOR, "Date": None})
    figure.savefig(pdf, format="pdf", metadata={"Creator": CREATOR, "CreationDate": None})
    return Plot(svg.getvalue(), pdf.getvalue())


def draw_plots(results: Results) -> dict[str, Plot]:
    """Every plot that `results` has the numbers for, by name."""
    drawings: dict[str, Callable[[Figure], None]] = {
        "roc": partial(_roc, results=results),
        "luminosity": partial(_luminosity, results=results),
    }
    if results.overtraining:
        drawings["scores"] = partial(_scores, check=results.overtraining)
    for name in results.distributions:
        drawings[f"input_{name}"] = partial(_distribution, results=results, name=name)
    for method in results.measurements:
        drawings[f"templates_{method}"] = partial(_templates, results=results, method=method)
    with matplotlib.style.context([mplhep.style.CMS, _STYLE], after_reset=True):
        return {name: _render(draw, results) for name, draw in drawings.items()}
