"""The plots of a study's report."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from polvbs.fit.diagnostics import Stack
from polvbs.report import fit_plots, wording
from polvbs.report.drawing import (
    AMBER,
    BLUE,
    GREEN,
    LINES,
    ORANGE,
    PURPLE,
    SKY,
    Plot,
    headroom,
    render,
)
from polvbs.report.fit_plots import COLOURS
from polvbs.report.results import Overtraining, Results, Shapes

Drawing = Callable[[Figure], None]

_METHODS = {
    "tagger": (ORANGE, "-"),
    "templates": (ORANGE, "-"),
    "tagger_ll": (ORANGE, "--"),
    "particle_network": (BLUE, "-"),
    "particle_network_high_level": (BLUE, "--"),
    "dense_network": (SKY, "-"),
    "dense_network_high_level": (SKY, "--"),
    "adaboost": (AMBER, "-."),
    "lightgbm": ("black", "-."),
    "leading_lepton_pt": (GREEN, ":"),
    "delta_phi_jj": (PURPLE, "-."),
    "r_pt": ("0.4", ":"),
}
_SYMBOLS = {
    "leading_lepton_pt": r"Leading-lepton $p_\mathrm{T}$",
    "delta_phi_jj": r"$|\Delta\phi_\mathrm{jj}|$",
    "r_pt": r"$R_{p_\mathrm{T}}$",
    "leading_jet_pt": r"Leading-jet $p_\mathrm{T}$",
    "missing_pt": r"$p_\mathrm{T}^\mathrm{miss}$",
    "mjj": r"$m_\mathrm{jj}$",
    "delta_eta_jj": r"$|\Delta\eta_\mathrm{jj}|$",
    "mll": r"$m_{\ell\ell}$",
    "delta_phi_ll": r"$|\Delta\phi_{\ell\ell}|$",
}
_IN_GEV = ("leading_lepton_pt", "leading_jet_pt", "missing_pt", "mjj", "mll")
_SIGNIFICANCE = r"Expected significance [$\sigma$]"


def axis_label(name: str) -> str:
    if name in _SYMBOLS:
        return _SYMBOLS[name] + (" [GeV]" if name in _IN_GEV else "")
    return "Probability of LL" if name.startswith("tagger") else f"{wording.METHODS[name]}: score"


def _style(method: str, more: str = "") -> dict[str, Any]:
    colour, line = _METHODS[method]
    return {
        "color": colour,
        "ls": line,
        "label": _SYMBOLS.get(method, wording.METHODS[method]) + more,
    }


def _beside_legend(figure: Figure, axes: Axes) -> None:
    figure.set_size_inches(10.5, 5.6)
    figure.subplots_adjust(left=0.09, right=0.62)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=11.5)


def _distribution(figure: Figure, shapes: Shapes, name: str) -> None:
    axes = figure.subplots()
    for (part, shares), line in zip(shapes.shares.items(), LINES, strict=False):
        axes.stairs(shares, shapes.edges, label=part, color=COLOURS[part], ls=line, lw=2)
    axes.set(xlabel=axis_label(name), ylabel="Share of events / bin")
    axes.margins(x=0)
    headroom(axes)
    axes.legend(ncols=3, loc="upper center")


def _roc(figure: Figure, results: Results) -> None:
    axes = figure.subplots()
    for method, curve in results.roc.items():
        rejection = 1 - np.array(curve.background_efficiency)
        axes.plot(curve.signal_efficiency, rejection, **_style(method, f": {curve.auc:.3f}"))
    axes.set(xlabel="LL efficiency", ylabel="LT + TT rejection", xlim=(0, 1), ylim=(0, 1.05))
    _beside_legend(figure, axes)


def _scores(figure: Figure, check: Overtraining) -> None:
    axes, edges = figure.subplots(), np.array(check.test.edges)
    centres = (edges[1:] + edges[:-1]) / 2
    for name, marker in zip(check.test.shares, "os", strict=True):
        colour, test = COLOURS[name], check.test
        axes.stairs(check.train.shares[name], edges, color=colour, lw=2, label=f"{name}, train")
        points = centres, test.shares[name], test.errors[name]
        axes.errorbar(*points, fmt=marker, ms=5, color=colour, label=f"{name}, test")
    axes.set(xlabel="Probability of LL among the signal", ylabel="Share of events / bin")
    axes.set(yscale="log", xlim=edges[[0, -1]])
    axes.set(ylim=(max(axes.get_ylim()[0], 1e-5), 9))
    axes.legend(ncols=2, loc="upper right")


def _significances(figure: Figure, curves: dict[str, tuple], label: str, marker: str = "") -> None:
    axes = figure.subplots()
    for method, curve in curves.items():
        axes.plot(*curve, marker=marker, **_style(method))
    axes.set(xlabel=label, ylabel=_SIGNIFICANCE, xmargin=0.04 if marker else 0, ylim=(0, None))
    axes.grid(axis="y", color="0.85", ls="-")
    _beside_legend(figure, axes)


def _of_methods(results: Results) -> Iterator[tuple[str, Drawing]]:
    measured = results.measurements.items()
    growth = {method: ((0, *m.luminosities), (0, *m.significances)) for method, m in measured}
    label = r"Integrated luminosity [fb$^{-1}$]"
    yield "luminosity", partial(_significances, curves=growth, label=label)
    if results.mjj_scan:
        scan = {
            method: ([p.mjj for p in points], [p.significance for p in points])
            for method, points in results.mjj_scan.items()
        }
        label = f"Least {axis_label('mjj')}"
        yield "mjj_scan", partial(_significances, curves=scan, label=label, marker="o")
    for method, found in measured:
        draw = partial(
            fit_plots.templates,
            stack=Stack(templates=found.templates, error=found.simulation_error),
            data=("Expected data", np.sum(list(found.templates.values()), axis=0)),
            found=found,
            variable=axis_label(method),
            divisor=("fit without LL", found.fit_without_ll),
        )
        yield f"templates_{method}", draw


def _of_signal(results: Results) -> Iterator[tuple[str, Drawing]]:
    if results.roc:
        yield "roc", partial(_roc, results=results)
    if results.overtraining:
        yield "scores", partial(_scores, check=results.overtraining)
    for kind, group in (("input", results.distributions), ("scores", results.score_distributions)):
        for name, shapes in group.items():
            yield f"{kind}_{name}", partial(_distribution, shapes=shapes, name=name)


def _of_main_fit(results: Results) -> Iterator[tuple[str, Drawing]]:
    """To the recorded data if there are any, and else to the expected."""
    if not (outcome := results.observed or results.expected):
        return
    (method, found), fit = next(iter(results.measurements.items())), outcome.diagnostics
    data = "Data" if results.observed else "Expected data", fit.data
    draw = partial(fit_plots.templates, data=data, found=found, variable=axis_label(method))
    yield "before_fit", partial(draw, stack=fit.before)
    yield "after_fit", partial(draw, stack=fit.after)
    yield "likelihood", partial(fit_plots.scans, curves=fit.scans, variable="Rate / prediction")
    if outcome.kappa_v:
        curves = {"Observed" if results.observed else "Expected": outcome.kappa_v.scan}
        yield "kappa_v", partial(fit_plots.scans, curves=curves, variable=r"$|\kappa_V|$")
    if len(fit.pulls) > 1:
        yield "impacts", partial(fit_plots.impacts, fit=fit)
        yield "correlations", partial(fit_plots.correlations, fit=fit)


def draw_plots(results: Results) -> dict[str, Plot]:
    """Every plot that `results` has the numbers for, by name."""
    conditions = wording.conditions(results).replace("/fb", " fb$^{-1}$")
    simulation = "Simulation" if results.backgrounds else "Simulation, signal only"
    groups = (
        (_of_main_fit, "Data" if results.observed else simulation),
        (_of_methods, simulation),
        (_of_signal, "Simulation, signal only"),
    )
    return {
        # The impacts have two narrow panels, with room for one title.
        name: render(draw, title, conditions if name != "impacts" else "")
        for drawings, title in groups
        for name, draw in drawings(results)
    }
