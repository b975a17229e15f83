"""What the fit takes of each selected event, and the events that methods are judged on."""

from collections.abc import Sequence

import numpy as np

from polvbs.events.observables import Candidates, observables
from polvbs.study.records import Reduced, Rows
from polvbs.study.settings import Study

TAGGER_SCORES = ("p_LL", "background_share", "LT_share")
"""The probability of LL; that of a background, given no LL; and that of LT, given LT or TT."""
POLARISATION = "polarisation"
"""The probability of LL, given the signal."""


def tagger_scores(ll: np.ndarray, lt: np.ndarray, tt: np.ndarray) -> dict[str, np.ndarray]:
    """The scores that the fit uses, from the probabilities of the polarisations."""

    def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
        return np.clip(part / np.maximum(whole, 1e-30), 0, 1)

    background = 1 - share(lt + tt, 1 - ll)
    scores = ll, np.where(background < 1e-4, 0, background), share(lt, lt + tt)
    return dict(zip(TAGGER_SCORES, scores, strict=True)) | {POLARISATION: share(ll, ll + lt + tt)}


def fitted_variables(candidates: Candidates, study: Study) -> dict[str, np.ndarray]:
    """Those that the mjj cuts, the control regions and the histograms need."""
    histograms = [h for view in study.each_experiment().values() for h in view.histograms]
    wanted = {"mjj", *(r.variable for r in study.regions), *(h.variable for h in histograms)}
    return {name: values for name, values in observables(candidates).items() if name in wanted}


def discriminated(samples: Sequence[Reduced], study: Study) -> list[Rows]:
    """The simulated events that the methods learn from and are judged on.

    They are those of the first experiment, outside control regions.
    """
    scored = np.array([region.variable is None for region in study.each_region()])
    return [
        sample.rows if scored.all() else sample.rows.take(scored[sample.rows.region])
        for sample in samples
        if sample.experiment == samples[0].experiment and sample.role != "data"
    ]
