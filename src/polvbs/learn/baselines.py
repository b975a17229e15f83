"""The methods that the tagger is compared with. Each tells LL from LT and TT."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from polvbs.core.progress import Progress, silent
from polvbs.core.seeds import stream
from polvbs.events.observables import Candidates, Chained, observables
from polvbs.learn import lee
from polvbs.learn.features import features
from polvbs.learn.folds import Advance, check_enough, for_each_fold, scores_by_fold
from polvbs.learn.settings import BASELINE_TITLES, DIRECTIONS, Baselines, Recipe

Model = Callable[[Candidates], np.ndarray]


@dataclass(frozen=True)
class Baseline:
    """A single variable, or a model for each of the recipe's folds."""

    name: str
    recipe: Recipe
    models: tuple[Model, ...] = ()
    trained_on: int = 0
    """The most events that one model learnt from, with those held back for validation."""

    @property
    def direction(self) -> int:
        """+1 if LL lies at high scores, and −1 if at low ones."""
        return DIRECTIONS.get(self.name, 1)

    def score(self, candidates: Candidates, numbers: np.ndarray) -> np.ndarray:
        """The variable, or each event's score from a model that never saw it."""
        if not self.models:
            return observables(candidates)[self.name]
        return scores_by_fold(self.models, candidates, self.recipe.fold_of(numbers))


def balanced(ll: np.ndarray, rest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each event's share of LL and its weight, in a mixture of as much LL as of the rest."""
    ll, rest = ll / ll.sum(), rest / rest.sum()
    return ll / (ll + rest), ll + rest


def _tree_scores(booster: Any, inputs: Model, candidates: Candidates) -> np.ndarray:
    return booster.predict(inputs(candidates), num_threads=1)


def train_model(
    name: str,
    candidates: Candidates,
    ll: np.ndarray,
    rest: np.ndarray,
    settings: Baselines,
    random: np.random.Generator,
    advance: Advance,
    columns: tuple[str, ...] = (),
) -> Model:
    """One model, from events that each have a positive weight of LL, of the rest, or of both."""
    share, weights = balanced(ll, rest)
    # One hard label an event, distributed as in separate samples of LL and of the rest.
    is_ll = random.random(len(share)) < share
    if "network" in name:
        kind = lee.ParticleNetwork if name.startswith("particle") else lee.DenseNetwork
        x = lee.inputs(candidates, high_level=name.endswith("high_level"))
        return lee.train_network(kind, x, is_ll, weights, settings.network_epochs, random, advance)

    from polvbs.learn import trees  # LightGBM takes a second to import.

    if name == "adaboost":
        inputs: Model = partial(lee.inputs, high_level=True)
        booster = trees.adaboost(inputs(candidates), is_ll, weights, advance)
    else:
        inputs = partial(features, columns=columns)
        x = inputs(candidates)
        booster = trees.gradient_boost(x, share, weights, settings.lightgbm, random, advance)
    return partial(_tree_scores, booster, inputs)


def train_baselines(
    candidates: Candidates | Chained,
    weights: Mapping[str, np.ndarray],
    numbers: np.ndarray,
    recipe: Recipe,
    settings: Baselines,
    progress: Progress = silent,
) -> dict[str, Baseline]:
    """The chosen methods by name, from the same arguments as `train_folds`.

    They learn from the signal alone, and take a negative weight as 0.
    """
    fold_of, folds = recipe.fold_of(numbers), recipe.training.folds
    ll, rest = np.maximum([weights["LL"], weights["LT"] + weights["TT"]], 0, dtype=np.float64)

    def trained(name: str) -> Baseline:
        most = settings.most_events(name)
        order = stream(recipe.seed, "baseline events").permutation(np.flatnonzero(ll + rest))
        chosen = [np.sort(order[fold_of[order] != fold][:most]) for fold in range(folds)]
        for taught in chosen:
            check_enough("LL", ll[taught])
            check_enough("LT or TT", rest[taught])

        def train(fold: int, advance: Advance) -> Model:
            events = candidates.take(chosen[fold]), ll[chosen[fold]], rest[chosen[fold]]
            random = stream(recipe.seed, name, fold)
            return train_model(name, *events, settings, random, advance, recipe.training.columns)

        models = for_each_fold(train, folds, f"Training: {BASELINE_TITLES[name]}", progress)
        return Baseline(name, recipe, models, max(map(len, chosen)))

    return {
        name: Baseline(name, recipe) if name in DIRECTIONS else trained(name)
        for name in dict.fromkeys(settings.methods)
    }
