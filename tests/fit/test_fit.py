import warnings

import numpy as np
import pyhf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq, minimize, minimize_scalar

from polvbs.core.errors import InputError
from polvbs.fit.binning import automatic_boundaries
from polvbs.fit.inference import measure
from polvbs.fit.likelihood import Likelihood
from polvbs.fit.settings import Fit
from polvbs.fit.templates import Templates, Weighted, fill
from polvbs.fit.workspace import specification

PARTS = ("LL", "LT", "TT", "interference")
YIELDS = np.array([[5, 15, 30, 45], [80, 110, 90, 30], [400, 170, 60, 8], [3, -2, -6, -7]], float)
EXACT = Fit(simulation_uncertainty=False)
LEE = Fit(luminosity_uncertainty=0.02, ll_uncertainty=0.05, lt_tt_uncertainty=0.05)


def templates(yields=YIELDS, **more):
    parts, bins = yields.shape
    covariance = np.zeros((parts, parts, bins))
    return Templates(PARTS[:parts], np.arange(1.0, bins), yields, covariance, **more)


def deviance(expected):
    data = YIELDS.sum(axis=0)
    return 2 * np.sum(expected - data + data * np.log(data / expected))


def least(function, start):
    return minimize(function, start, method="Nelder-Mead", tol=1e-10).fun


def toy(random, events, hard=False):
    x, each = random.random(events), 5000 / events
    weights = {"LL": 0.5 * x**4, "LT": 1.8 * x * (1 - x), "TT": 1.8 * (1 - x) ** 2}
    if hard:
        label = random.integers(3, size=events)
        weights = {part: 3 * w * (label == i) for i, (part, w) in enumerate(weights.items())}
    return Weighted(x, {part: each * w for part, w in weights.items()})


def significance(filled, fit):
    return np.sqrt(Likelihood(filled, fit).minimise(lambda _: 0.0).excess)


def test_significance_is_the_asimov_formula_without_uncertainties():
    found = measure(templates(), Fit(lt_tt_uncertainty=0, simulation_uncertainty=False))
    s, b = YIELDS[0], YIELDS[1:].sum(axis=0)
    expected = np.sqrt(2 * np.sum((s + b) * np.log1p(s / b) - s))
    assert found.significance == pytest.approx(expected, rel=1e-9)
    scaling = np.sqrt(np.array(found.luminosities) / 3000)
    assert found.significances == pytest.approx(expected * scaling, rel=1e-8)


def test_free_fit_matches_a_likelihood_written_by_hand():
    ll, lt, tt, interference = YIELDS
    found = measure(templates(), EXACT)

    def at_strength(mu):
        return least(lambda k: deviance(mu * ll + k[0] * lt + k[1] * tt + interference), [1, 1])

    def at_fraction(f):
        def fitted(k):
            others = k[0] * lt + k[1] * tt
            return deviance(f / (1 - f) * others.sum() * ll / ll.sum() + others + interference)

        return least(fitted, [1, 1])

    assert found.significance == pytest.approx(np.sqrt(at_strength(0)), rel=1e-5)
    assert found.fraction.value == pytest.approx(95 / 1043)
    for interval, profile in ((found.strength, at_strength), (found.fraction, at_fraction)):
        for end, bracket in ((interval.lower, 0.3), (interval.upper, 2)):
            root = brentq(lambda v, p=profile: p(v) - 1, interval.value, bracket * interval.value)
            assert end == pytest.approx(root, rel=1e-3)
    assert found.quality.converged
    assert found.quality.accurate_covariance
    assert found.quality.warnings == ()


def test_lee_uncertainties_match_a_likelihood_written_by_hand():
    def null(pulls):
        expected = 1.02 ** pulls[0] * (1.05 ** pulls[1] * YIELDS[1:3].sum(axis=0) + YIELDS[3])
        return deviance(expected) + np.sum(pulls**2)

    found = measure(templates(), LEE)
    assert found.significance == pytest.approx(np.sqrt(least(null, [0.1, 0.1])), rel=1e-4)


def test_variation_moves_shape_and_rate():
    shift = np.zeros_like(YIELDS)
    shift[1] = [0, 5, 10, 10]
    varied = templates(variations={"<b>$x_1": np.array([YIELDS + shift, YIELDS - shift])})
    null = minimize_scalar(lambda a: deviance(YIELDS[1:].sum(axis=0) + a * shift[1]) + a**2, (0, 1))
    found = measure(varied, Fit(lt_tt_uncertainty=0, simulation_uncertainty=False))
    assert found.significance == pytest.approx(np.sqrt(null.fun), rel=1e-5)


def test_pyhf_accepts_the_model_and_finds_the_same_significance():
    filled = fill(toy(np.random.default_rng(0), 5000), np.array([0.3, 0.6, 0.8]))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*RefResolver", category=DeprecationWarning)
        model = pyhf.Model(specification(filled, LEE), poi_name="mu_LL")
    data = model.expected_data(model.config.suggested_init())
    _, null = pyhf.infer.mle.fixed_poi_fit(0, data, model, return_fitted_val=True)
    best = pyhf.infer.mle.twice_nll(model.config.suggested_init(), data, model)[0]
    assert measure(filled, LEE).significance == pytest.approx(np.sqrt(null - best), rel=1e-4)


def test_simulation_error_of_shared_events_adds_linearly():
    weights = {part: np.full(100, w) for part, w in (("LL", 1.0), ("LT", 3.0), ("TT", 6.0))}
    filled = fill(Weighted(np.zeros(100), weights), np.array([]))
    found = measure(filled, Fit(lt_tt_uncertainty=0))
    null = minimize_scalar(
        lambda g: 2 * (900 * g - 1000 + 1000 * np.log(1000 / (900 * g))) + ((g - 1) / 0.1) ** 2,
        bounds=(0.5, 2),
    )
    assert found.simulation_error == pytest.approx([100])
    assert found.significance == pytest.approx(np.sqrt(null.fun), rel=1e-4)


@pytest.mark.parametrize("hard", [False, True])
def test_significance_error_is_the_scatter_between_samples(hard):
    random, boundaries = np.random.default_rng(1), np.array([0.25, 0.5, 0.7, 0.85])
    samples = [fill(toy(random, random.poisson(20_000), hard), boundaries) for _ in range(100)]
    scatter = np.std([significance(sample, EXACT) for sample in samples], ddof=1)
    assert measure(samples[0], EXACT).significance_error == pytest.approx(scatter, rel=0.22)


def test_less_simulation_does_not_raise_the_significance():
    random, means = np.random.default_rng(2), []
    for events in (600, 1200, 2400, 100_000):
        samples = [toy(random, events, hard=True) for _ in range(10)]
        filled = [fill(sample, automatic_boundaries(sample, Fit(), True)) for sample in samples]
        means.append(np.mean([significance(each, Fit()) for each in filled]))
    assert means == sorted(means)


@settings(max_examples=12)
@given(st.integers(0, 2**32), st.sampled_from([200, 3000]), st.floats(0.003, 30), st.booleans())
def test_negative_weights_and_thin_samples_give_finite_results(seed, events, scale, ll_is_high):
    random = np.random.default_rng(seed)
    sample = toy(random, events)
    sign = scale * np.where(random.random(events) < 0.15, -1, 1)
    weights = {part: sign * w for part, w in sample.weights.items()}
    weights["interference"] = -0.2 * weights["LL"]
    sample = Weighted(sample.values, weights)
    filled = fill(sample, automatic_boundaries(sample, Fit(bins=8), ll_is_high))
    assert filled.yields.sum() == pytest.approx(sum(w.sum() for w in weights.values()))
    if len(filled.boundaries):
        assert filled.yields[1:].sum(axis=0).min() >= 3
    found = measure(filled, Fit())
    assert 0 <= found.fraction.lower < found.fraction.value < (found.fraction.upper or 1)
    assert np.isfinite([found.significance, found.significance_error]).all()


def test_a_single_bin_says_that_it_measures_nothing():
    found = measure(templates(YIELDS.sum(axis=1, keepdims=True)), EXACT)
    assert found.significance < 0.01
    assert (found.fraction.lower, found.fraction.upper) == (0, None)
    assert "The interval has no upper end." in found.quality.warnings


def test_a_fit_at_a_boundary_says_so():
    found = measure(templates(np.array([[1, 20, 200], [30, 30, 40], [20, 5, 1]], float)), EXACT)
    assert found.quality.at_limit == ("mu_TT",)
    assert "limit of mu_TT" in found.quality.warnings[0]


@pytest.mark.parametrize(
    ("where", "value", "message"),
    [
        ((slice(None), 1), 0, "bin from 1 to 2 expects 0 events"),
        ((3, 3), -50, "bin from 3 to inf expects -12 events"),
        (0, 0, "LL yield is 0"),
    ],
)
def test_empty_and_negative_bins_are_named(where, value, message):
    yields = YIELDS.copy()
    yields[where] = value
    with pytest.raises(InputError, match=message):
        measure(templates(yields), Fit())


def test_noise_alone_is_binned_away_and_named():
    random = np.random.default_rng(3)
    label = random.integers(3, size=3000)
    weights = {part: 2.0 * (label == index) for index, part in enumerate(PARTS[:3])}
    alike = Weighted(random.random(3000), weights)
    assert len(automatic_boundaries(alike, Fit(), True)) == 2
    found = measure(fill(alike, np.linspace(0, 1, 21)[1:-1]), Fit())
    assert found.significance > 2
    assert "fluctuations of the simulation" in found.quality.warnings[-1]
