"""From each method's variable and the events' weights to the record of results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from polvbs.core.errors import InputError
from polvbs.core.progress import Progress
from polvbs.detector.settings import Detector
from polvbs.events.table import Sample
from polvbs.fit.binning import automatic_boundaries
from polvbs.fit.inference import Measurement, check_yield, measure
from polvbs.fit.settings import Fit
from polvbs.fit.templates import POLARISED, Weighted, fill
from polvbs.learn.roc import Roc, roc
from polvbs.report.results import Results
from polvbs.study import caveats
from polvbs.study.reduction import Weights
from polvbs.study.settings import Study

SINGLE_VARIABLES = ("leading_lepton_pt", "delta_phi_jj")
_LL_IS_HIGH = {"tagger": True, "leading_lepton_pt": False, "delta_phi_jj": True}


@dataclass(frozen=True)
class Scored:
    """Selected events: each method's variable, and the weights."""

    variables: Mapping[str, np.ndarray]
    weights: Weights

    def at(self, method: str, luminosity: float) -> Weighted:
        """One method's variable, with expected events as weights."""
        expected = {part: luminosity * values for part, values in self.weights.items()}
        return Weighted(self.variables[method], expected)

    def roc(self, method: str) -> Roc:
        """Of LL against LT + TT."""
        score = self.variables[method] * (1 if _LL_IS_HIGH[method] else -1)
        return roc(score, self.weights["LL"], self.weights["LT"] + self.weights["TT"])


Variations = Mapping[str, tuple[Scored, Scored]]


def _measure(method: str, scored: Scored, variations: Variations, settings: Fit) -> Measurement:
    events = scored.at(method, settings.luminosity)
    boundaries = getattr(settings.boundaries, method)
    varied = {
        name: (up.at(method, settings.luminosity), down.at(method, settings.luminosity))
        for name, (up, down) in variations.items()
    }
    try:
        if boundaries is None:
            boundaries = automatic_boundaries(events, settings, _LL_IS_HIGH[method])
        return measure(fill(events, np.array(boundaries), varied), settings)
    except InputError as error:
        raise InputError(f"Cannot fit {method}. {error}") from None


def measure_all(
    scored: Scored,
    variations: Variations,
    study: Study,
    samples: Sequence[Sample],
    detector: Detector | None,
    notes: Sequence[str],
    progress: Progress,
) -> Results:
    """Fit every method. `detector` is the response that polvbs applied, if any is known."""
    yields = {p: study.fit.luminosity * w.sum() for p, w in scored.weights.items() if w.any()}
    for part in POLARISED:
        check_yield(part, yields.get(part, 0))
    measurements: dict[str, Measurement] = {}
    for method in scored.variables:
        progress("Fitting", len(measurements) / len(scored.variables))
        measurements[method] = _measure(method, scored, variations, study.fit)
    progress("Fitting", 1)
    return Results(
        title=study.title,
        frame=study.frame,
        luminosity=study.fit.luminosity,
        energy=next((sample.energy for sample in samples if sample.energy), None),
        yields=yields,
        uncertainties=tuple(caveats.uncertainties(study.fit, yields, variations)),
        omitted=tuple(caveats.omissions(study.fit, yields, detector)),
        notes=tuple(notes),
        measurements=measurements,
        roc={method: scored.roc(method) for method in scored.variables},
    )
