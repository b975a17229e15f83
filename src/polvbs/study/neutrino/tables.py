"""The tables of a reconstruction study: ours first, then those of Grossi et al."""

from collections.abc import Mapping

import numpy as np

from polvbs.fit.angular import fit_angles
from polvbs.learn.descent import validation_count
from polvbs.learn.neutrino.paper import Estimate, greater_is_right, working_point
from polvbs.learn.neutrino.settings import PAPER_METHODS
from polvbs.reconstruct.settings import NEGATIVES, SIGNS, Constraint
from polvbs.reconstruct.visible import Bosons
from polvbs.report.neutrino.published import PUBLISHED
from polvbs.report.neutrino.records import Cell, Table
from polvbs.report.neutrino.wording import name_of
from polvbs.study.neutrino.fitting import Fitted
from polvbs.study.neutrino.outcomes import TEN_BINS, Outcomes
from polvbs.study.neutrino.statistics import (
    Weighted,
    area_under,
    crps_of_gaussian,
    jackknife,
    quantile_of,
)

Rows = Mapping[str, Mapping[str, Cell | None]]
_SCORE_EDGES = np.linspace(0, 1, 2001)
_RATIO_EDGES = np.geomspace(0.02, 50, 2001)


def _table(
    title: str, caption: str, columns: Mapping[str, str], rows: Rows, key: str = ""
) -> Table:
    """With the paper's numbers, if `key` names one of its tables."""
    paper = PUBLISHED.get(key, {})
    cells = {
        name: {
            column: cell.model_copy(update={"paper": paper.get(name, {}).get(column)})
            for column, cell in row.items()
            if cell
        }
        for name, row in rows.items()
    }
    used = {c: heading for c, heading in columns.items() if any(c in row for row in cells.values())}
    return Table(title=title, caption=caption, columns=used, rows=cells)


def _headings(found: Outcomes) -> dict[str, str]:
    return {name: name_of(name) for name in found.samples}


def drawn_counts(found: Outcomes, events: Weighted) -> np.ndarray:
    """(groups, 10): the spectrum of all the posterior's draws."""
    return np.transpose([events.sums(share) for share in found.posterior.spectrum])


def _worst_bin(counts: np.ndarray, found: Outcomes, events: Weighted) -> Cell | None:
    """The greatest relative difference from the true spectrum, with that bin's error."""
    true = events.counts(found.truth.cosines, TEN_BINS)[:, 1:-1]
    cells = [
        jackknife(lambda a, b: a / b - 1, *pair) for pair in zip(counts.T, true.T, strict=True)
    ]
    worst = max(filter(None, cells), key=lambda cell: abs(cell.value), default=None)
    return worst and worst.model_copy(update={"value": abs(worst.value)})


def mass_of(found: Outcomes, method: str) -> np.ndarray | None:
    """A method's estimate of m(WW), if it has one."""
    if method == "posterior":
        return found.posterior.median_mass
    neutrinos = found.estimates[method].neutrinos
    return None if neutrinos is None else Bosons(found.events.visible, neutrinos).pair_mass()


def _resolution(ratio: np.ndarray, events: Weighted) -> Cell | None:
    def half_range(counts: np.ndarray) -> float:
        low, high = (quantile_of(counts, _RATIO_EDGES, level) for level in (0.16, 0.84))
        return (high - low) / 2

    return jackknife(half_range, events.counts(ratio, _RATIO_EDGES))


def _method(found: Outcomes, method: str) -> dict[str, Cell | None]:
    estimate, ours = found.estimates[method], found.posterior
    events, residuals = found.whole.only(found.common), estimate.cosines - found.truth.cosines
    pz: np.ndarray | None
    if method == "posterior":
        pz, crps, counts = ours.median_pz, ours.crps, drawn_counts(found, events)
    else:
        pz = None if estimate.neutrinos is None else estimate.neutrinos[3]
        crps = crps_of_gaussian(residuals, events.weights)
        counts = events.counts(estimate.cosines, TEN_BINS)[:, 1:-1]
    mass, real = mass_of(found, method), events.only(found.real)
    return {
        "dropped": found.whole.mean(np.isnan(estimate.cosines).any(axis=0)),
        "sign": None if pz is None else real.mean(found.sign_is_right(pz)),
        "rmse": events.rms(residuals),
        "crps": events.mean(crps),
        "spectrum": _worst_bin(counts, found, events),
        "m_ww": None if mass is None else _resolution(mass / found.truth.pair_mass, events),
    }


def _methods(found: Outcomes, fits: Mapping[str, Fitted]) -> Table:
    rows = {method: _method(found, method) for method in found.estimates}
    if found.tagger is not None:
        rows["tagger"] = {"dropped": Cell(value=0)}
    reference = fits.get("regression" if found.channel == "semileptonic" else "direct")
    for method, fitted in fits.items():
        relative = fitted.relative(reference) if reference else None
        rows.setdefault(method, {}).update(width=fitted.width("longitudinal"), relative=relative)
    columns = {"dropped": "Dropped", "sign": "Correct sign", "rmse": "RMSE", "crps": "CRPS"}
    columns |= {
        "spectrum": "Spectrum",
        "m_ww": "m(WW)",
        "width": "Interval",
        "relative": "Relative",
    }
    caption = (
        "Dropped is a share of the selected cross section; the other columns are for the events "
        "that no method drops, with their whole weight. A sign is correct if the root nearest the "
        "estimate is nearest the truth. RMSE and CRPS are of cos θ; a single estimate is scored as "
        "a Gaussian of the width that suits it best. Spectrum is the greatest relative difference "
        "from the truth in ten bins. m(WW) is half the central 68% range of estimated over true "
        "mass. Interval is the width of the 95% interval on the longitudinal fraction, and "
        "Relative is its parabolic width over that of the paper's direct regression of cos θ."
    )
    return _table("All methods on the same events", caption, columns, rows)


def _calibration(found: Outcomes) -> Table:
    ours, negative, rows = found.posterior, ~found.real, {}
    subsets = {"all_events": found.whole, "negative_discriminant": found.whole.only(negative)}
    for name, events in subsets.items():
        covered = [*ours.cosine_covered, *ours.mass_covered]
        rows[name] = {
            **dict(
                zip(
                    ("cos_68", "cos_95", "m_ww_68", "m_ww_95"),
                    map(events.mean, covered),
                    strict=True,
                )
            ),
            "rmse": events.rms(ours.mean - found.truth.cosines),
            "crps": events.mean(ours.crps),
            "spectrum": _worst_bin(drawn_counts(found, events), found, events),
        }
    columns = {"cos_68": "cos θ, 68%", "cos_95": "cos θ, 95%"}
    columns |= {"m_ww_68": "m(WW), 68%", "m_ww_95": "m(WW), 95%"}
    columns |= {"rmse": "RMSE", "crps": "CRPS", "spectrum": "Spectrum"}
    caption = "The share of events whose central interval holds the truth, and the scores of cos θ."
    return _table("The posterior's coverage", caption, columns, rows)


def _negatives(found: Outcomes) -> Table:
    negative = ~found.real
    mass = found.recipe.constraint.w_mass
    estimates = {n: found.treated(Constraint(w_mass=mass, negative=n)).cosines for n in NEGATIVES}
    rows = {
        name: {
            "dropped": found.whole.mean(np.isnan(cosines).any(axis=0)),
            "rmse": found.whole.only(negative).rms(cosines - found.truth.cosines),
        }
        for name, cosines in (estimates | {"posterior": found.posterior.mean}).items()
    }
    caption = "The RMSE of cos θ is for the events with a negative discriminant alone."
    columns = {"dropped": "Dropped", "rmse": "RMSE"}
    return _table("Treatments of a negative discriminant", caption, columns, rows)


def _angular(found: Outcomes) -> Table:
    events = found.events
    cuts = [found.recipe.selection, *(sample.cuts for sample in events.samples.values())]
    angles = {"truth": found.truth.cosines} | {m: e.cosines for m, e in found.estimates.items()}
    angles["posterior_draw"] = found.posterior.draw
    fits = {
        name: fit_angles(
            cosines, events.visible.charges, found.whole.weights, cuts, name != "truth"
        )
        for name, cosines in angles.items()
    }
    rows = {
        name: {f: Cell(**dict(getattr(fit, f))) for f in ("f0", "fL", "fR")}
        | {"chi2": Cell(value=fit.chi2 / fit.ndf)}
        for name, fit in fits.items()
    }
    truth = fits["truth"]
    verdict = "It is valid for the true angles alone." if truth.valid else "It is invalid here."
    caption = " ".join([verdict, *truth.problems, "Reconstructed angles bias it in any case."])
    columns = {"f0": "f0", "fL": "fL", "fR": "fR", "chi2": "χ² / ndf"}
    title = f"The fit of Eq. 1{'' if truth.valid else ' (invalid for these events)'}"
    return _table(title, caption, columns, rows)


def _auc(score: np.ndarray, label: np.ndarray, events: Weighted) -> Cell | None:
    sides = (events.only(side).counts(score, _SCORE_EDGES) for side in (label, ~label))
    return jackknife(area_under, *sides)


def _signs(found: Outcomes) -> dict[str, Table]:
    real = {name: events.only(found.real) for name, events in found.samples.items()}

    def correct(estimate: Estimate) -> dict[str, Cell | None]:
        assert estimate.neutrinos is not None
        right = found.sign_is_right(estimate.neutrinos[3])
        return {name: events.mean(right) for name, events in real.items()}

    binary, label = found.estimates["binary"], greater_is_right(found.roots, found.truth)
    assert binary.score is not None
    score = np.nan_to_num(binary.score)
    classifier: Rows = {
        "working_point": {
            n: Cell(value=working_point(score, label, e.weights)) for n, e in real.items()
        },
        "auc": {name: _auc(score, label, events) for name, events in real.items()},
        "correct_choices": correct(binary),
    }
    selections = {str(sign): correct(found.estimates[sign]) for sign in SIGNS}
    caption = "For events with a discriminant of at least 0."
    more = " Choices are made at the working point of the training events."
    return {
        "table1": _table("Table 1: correct signs", caption, _headings(found), selections, "table1"),
        "table2": _table(
            "Table 2: the binary classifier", caption + more, _headings(found), classifier, "table2"
        ),
    }


def _widths(fits: Mapping[str, Fitted]) -> Table:
    rows = {
        method: {
            "rest": fitted.width("rest"),
            "longitudinal": fitted.width("longitudinal"),
            "relative": fitted.relative(fits["random"]) if "random" in fits else None,
            "fraction": fitted.fraction(),
        }
        for method, fitted in fits.items()
    }
    columns = {"rest": "Rest", "longitudinal": "Longitudinal", "relative": "Relative to Random"}
    caption = (
        "Widths of the 95% intervals on each template's share of the total, which scale with the "
        "cross section. The rest is the whole weight less the longitudinal part."
    )
    columns["fraction"] = "Longitudinal fraction"
    return _table("Table 3: the template fit", caption, columns, rows, "table3")


def _errors(found: Outcomes) -> dict[str, dict[str, Cell | None]]:
    return {
        method: {
            n: events.rms(e.cosines - found.truth.cosines) for n, events in found.samples.items()
        }
        for method, e in found.estimates.items()
    }


def _leptonic_errors(found: Outcomes) -> Table:
    rows, true = _errors(found), found.truth.cosines[:, found.first_fold]
    for trial in (trial for trial in found.trials if trial.scan == "polarised"):
        events = Weighted(found.events.weights[trial.label], found.whole.groups).take(
            found.first_fold
        )
        rows[trial.method][f"{trial.label}_alone"] = events.rms(trial.estimate.cosines - true)
    columns = {"L_alone": "L, trained on L", "T_alone": "T, trained on T"} | _headings(found)
    caption = (
        "L and T are LL and TT. The paper trains on each apart, which data do not allow; the other "
        "columns are for networks that learnt from unpolarised events."
    )
    return _table("Table 5: RMSE of cos θ", caption, columns, rows, "table5")


def _sizes(found: Outcomes) -> Table:
    others = int(np.count_nonzero(~found.first_fold))
    held_back, count = validation_count(others), len(found.first_fold)
    shares = {"training": others - held_back, "validation": held_back, "test": count}
    rows = {
        name: {
            use: Cell(value=round(w.sum() ** 2 / (w @ w) * n / count)) for use, n in shares.items()
        }
        for name, w in found.events.weights.items()
    }
    caption = (
        "Effective events. All samples are the same events with other weights. Training and "
        "validation are those of one network, and each event is tested by one that never met it."
    )
    columns = {use: name_of(use) for use in shares}
    key = "table6" if found.channel == "semileptonic" else ""
    return _table("Table 6: sample sizes", caption, columns, rows, key)


def _scans(found: Outcomes) -> Table:
    first, rows = found.first_fold, {}
    events, true = found.whole.only(found.common).take(first), found.truth.cosines[:, first]
    single = found.channel == "semileptonic"
    label = greater_is_right(found.roots, found.truth)[first] if single else first[first]
    for method in PAPER_METHODS[found.channel]:
        for name, estimate in found.variants(method, "size", "topology", "rate", "trees").items():
            real = events.only(found.real[first])
            rows[f"{name_of(method)}, {name}"] = {
                "rmse": events.rms(estimate.cosines - true),
                "auc": None if estimate.score is None else _auc(estimate.score, label, real),
            }
    caption = "For the events of the first fold, with their whole weight."
    return _table("Scans of the training", caption, {"rmse": "RMSE", "auc": "AUC"}, rows)


def tables_of(found: Outcomes, fits: Mapping[str, Fitted]) -> dict[str, Table]:
    """By name."""
    tables = {"methods": _methods(found, fits), "coverage": _calibration(found)}
    tables |= {"negative_discriminant": _negatives(found), "angular_fit": _angular(found)}
    if found.channel == "semileptonic":
        title, caption = "Table 4: RMSE of cos θ", "For the events that no method drops."
        tables |= _signs(found) | {"table3": _widths(fits)}
        tables["table4"] = _table(title, caption, _headings(found), _errors(found), "table4")
    else:
        tables["table5"] = _leptonic_errors(found)
    return tables | {"table6": _sizes(found)} | ({"scans": _scans(found)} if found.trials else {})
