import json

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from polvbs.core.errors import InputError
from polvbs.detector.settings import Detector
from polvbs.events.observables import Candidates
from polvbs.events.selection import Selection
from polvbs.learn.features import FEATURES, features, packed
from polvbs.learn.roc import roc
from polvbs.learn.settings import Recipe, Training
from polvbs.learn.storage import load_tagger, save_tagger
from polvbs.learn.tagger import train_folds

EVENTS = 12_000
NUMBERS = np.arange(EVENTS, dtype=np.uint64)
TRAINING = Training(width=32, depth=2)
RECIPE = Recipe(frame="ww", seed=3, detector=Detector(), selection=Selection(), training=TRAINING)


def candidates(random, count):
    shape = (count, 5)
    pt, eta = random.lognormal(4.5, 0.6, shape), random.normal(0, 1.5, shape)
    return Candidates(pt, eta, random.uniform(-np.pi, np.pi, shape), 0 * pt, np.ones(count))


def auc(score, weights):
    return roc(score, weights[:, 0], weights[:, 1:].sum(axis=1)).auc


@pytest.fixture(scope="module")
def toy():
    """Events and their true class probabilities."""
    c = candidates(np.random.default_rng(0), EVENTS)
    ll = -2.5 * np.log(c.pt[:, 0] / 90) - 1.5 * np.cos(c.phi[:, 2] - c.phi[:, 3]) - 2
    odds = np.exp([ll, np.abs(c.eta[:, 0] - c.eta[:, 1]) - 2, np.zeros(EVENTS)]).T
    return c, odds / odds.sum(axis=1, keepdims=True)


@pytest.fixture(scope="module")
def tagger(toy):
    return train_folds(*toy, NUMBERS, RECIPE)


@given(st.integers(0, 2**32), st.floats(-7, 7), st.sampled_from([1, -1]), st.sampled_from([1, -1]))
def test_features_ignore_rotations_and_reflections(seed, turn, phi_sign, eta_sign):
    c = candidates(np.random.default_rng(seed), 1)
    moved = c._replace(phi=phi_sign * c.phi + turn, eta=eta_sign * c.eta)
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        before, after = (jax.jit(features)(packed(each)[0]) for each in (c, moved))
    assert before.shape == (FEATURES,)
    np.testing.assert_allclose(before, after, atol=1e-3)


def test_soft_labels_give_the_true_probabilities(toy, tagger):
    scores = tagger.scores(toy[0], NUMBERS)
    assert np.abs(scores - toy[1]).mean() < 0.02
    assert auc(scores[:, 0], toy[1]) > auc(toy[1][:, 0], toy[1]) - 0.003


def test_hard_labels_with_unequal_and_negative_weights_stay_calibrated(toy):
    c, truth = toy
    random = np.random.default_rng(1)
    # Each class is drawn three times too often or too seldom, and weighted back.
    drawn = truth * [3, 1, 1 / 3]
    total = drawn.sum(axis=1)
    label = (random.random(EVENTS)[:, None] * total[:, None] > drawn.cumsum(axis=1)).sum(axis=1)
    sign = np.where(random.random(EVENTS) < 0.1, -1, 1)
    weights = np.eye(3)[label] / [3, 1, 1 / 3] * (total * sign)[:, None]
    scores = train_folds(c, weights, NUMBERS, RECIPE).scores(c, NUMBERS)
    assert scores.mean(axis=0) == pytest.approx(truth.mean(axis=0), abs=0.03)
    assert auc(scores[:, 0], truth) > auc(truth[:, 0], truth) - 0.02


def test_shuffled_labels_give_an_auc_of_one_half(toy):
    shuffled = np.random.default_rng(2).permutation(toy[1])
    scores = train_folds(toy[0], shuffled, NUMBERS, RECIPE).scores(toy[0], NUMBERS)
    assert auc(scores[:, 0], shuffled) == pytest.approx(0.5, abs=0.01)


def test_an_event_never_reaches_the_network_that_scores_it(toy, tagger):
    c, weights = toy
    own = RECIPE.fold_of(NUMBERS) == 0
    changed = train_folds(c, np.where(own[:, None], weights[:, ::-1], weights), NUMBERS, RECIPE)
    same = changed.scores(c, NUMBERS) == tagger.scores(c, NUMBERS)
    assert same[own].all()
    assert not same[~own].all(axis=1).any()


def test_skimming_changes_no_score(toy, tagger):
    chosen = np.random.default_rng(3).permutation(EVENTS)[:777]
    skimmed = tagger.scores(toy[0].take(chosen), NUMBERS[chosen])
    np.testing.assert_array_equal(skimmed, tagger.scores(toy[0], NUMBERS)[chosen])
    assert tagger.scores(toy[0].take(slice(0)), NUMBERS[:0]).shape == (0, 3)


def test_a_charge_that_training_never_saw_changes_no_score(toy, tagger):
    flipped = toy[0]._replace(charge=-toy[0].charge)
    np.testing.assert_array_equal(tagger.scores(flipped, NUMBERS), tagger.scores(toy[0], NUMBERS))


def test_too_few_events_are_refused(toy):
    with pytest.raises(InputError, match="Too few selected events"):
        train_folds(toy[0].take(slice(25)), toy[1][:25], NUMBERS[:25], RECIPE)


def test_saved_tagger_scores_alike_and_replaces_only_a_tagger(toy, tagger, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    save_tagger(type(tagger)(RECIPE, tagger.networks[::-1]), tmp_path)
    save_tagger(tagger, tmp_path)
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".json", ".npz", ".txt"]
    loaded = load_tagger(tmp_path)
    assert loaded.recipe == RECIPE
    np.testing.assert_array_equal(loaded.scores(toy[0], NUMBERS), tagger.scores(toy[0], NUMBERS))

    (tmp_path / "tagger.json").write_text('{"mine": 1}')
    with pytest.raises(InputError, match="not a polvbs tagger"):
        save_tagger(tagger, tmp_path)


def test_damaged_and_future_taggers_are_refused(tagger, tmp_path):
    with pytest.raises(InputError, match="not a tagger's folder"):
        load_tagger(tmp_path)
    save_tagger(tagger, tmp_path)
    path = tmp_path / "tagger.json"
    index = json.loads(path.read_text())
    wider = index["recipe"] | {"training": {"width": 33}}
    for change, message in (
        ({"format_version": 99}, "Upgrade polvbs"),
        ({"weights": "../other.npz"}, "names no file of weights"),
        ({"recipe": wider}, "does not hold the networks"),
        ({"recipe": 3}, "tagger.json"),
    ):
        path.write_text(json.dumps(index | change))
        with pytest.raises(InputError, match=message):
            load_tagger(tmp_path)
    path.write_text(json.dumps(index))
    (tmp_path / index["weights"]).write_bytes(b"PK")
    with pytest.raises(InputError, match="missing or damaged"):
        load_tagger(tmp_path)


@given(st.integers(0, 2**32))
def test_auc_matches_scikit_learn_with_weights_and_ties(seed):
    random = np.random.default_rng(seed)
    score, (signal, background) = random.integers(12, size=60), random.random((2, 60))
    expected = roc_auc_score(
        np.repeat([1, 0], 60), np.tile(score, 2), sample_weight=np.r_[signal, background]
    )
    assert roc(score, signal, background).auc == pytest.approx(expected)
