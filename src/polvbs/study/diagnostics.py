"""The numbers behind the report's cut flow and control plots."""

from collections.abc import Mapping

import numpy as np

from polvbs.events.observables import observables
from polvbs.fit.templates import POLARISED, Weighted, histogram
from polvbs.learn.tagger import Tagger
from polvbs.report.results import CutFlowRow, Overtraining, Shapes
from polvbs.study.measuring import Scored
from polvbs.study.reduction import Reduced


def cut_flow(signal: Reduced, data: Reduced | None, luminosity: float) -> tuple[CutFlowRow, ...]:
    """What is left after each cut."""
    return tuple(
        CutFlowRow(
            cut=cut,
            simulated=int(signal.counts[step]),
            expected={part: luminosity * fb[step] for part, fb in signal.cross_sections.items()},
            data=int(data.counts[step]) if data else None,
        )
        for step, cut in enumerate(signal.cuts)
    )


def _edges(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Equal bins over all but the far tail, fewer for a small sample."""
    top = np.quantile(values, 0.99, weights=np.abs(weights), method="inverted_cdf")
    if values.max() - top < 0.05 * np.ptp(values):
        top = values.max()
    bins = int(np.clip(np.sqrt(len(values)) / 5, 8, 30))
    return np.histogram_bin_edges([], bins, (float(values.min()), float(top)))


def _shapes(values: np.ndarray, weights: Mapping[str, np.ndarray], edges: np.ndarray) -> Shapes:
    def summed(power: int) -> np.ndarray:
        shares = {name: (w / w.sum()) ** power for name, w in weights.items()}
        return histogram(Weighted(values, shares), edges[1:-1], tuple(weights))

    return Shapes(
        edges=tuple(edges),
        shares=dict(zip(weights, map(tuple, summed(1)), strict=True)),
        errors=dict(zip(weights, map(tuple, np.sqrt(summed(2))), strict=True)),
    )


def distributions(signal: Reduced) -> dict[str, Shapes]:
    """The main variables for each polarisation."""
    weights = {part: signal.weights[part] for part in POLARISED}
    total = np.sum(list(weights.values()), axis=0)
    return {
        name: _shapes(values, weights, _edges(values, total))
        for name, values in observables(signal.candidates).items()
    }


def overtraining(tagger: Tagger, signal: Reduced, test_scores: np.ndarray) -> Overtraining:
    """Scores from the networks that learnt from each event, beside the honest ones."""
    train_scores = tagger.training_scores(signal.candidates, signal.numbers)[:, 0]
    weights = {"LL": signal.weights["LL"], "LT + TT": signal.weights["LT"] + signal.weights["TT"]}
    edges = _edges(test_scores, weights["LL"])
    return Overtraining(
        training_auc=Scored({"tagger": train_scores}, signal.weights).roc("tagger").auc,
        train=_shapes(train_scores, weights, edges),
        test=_shapes(test_scores, weights, edges),
    )
