"""The tagger: a network for each fold, with the detector and selection that it was trained on."""

import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from polvbs.core.chunks import usable_cores
from polvbs.core.errors import InputError
from polvbs.core.progress import Progress, silent
from polvbs.core.seeds import stream
from polvbs.events.observables import Candidates
from polvbs.learn.features import packed
from polvbs.learn.network import CLASSES, Network, in_blocks, probabilities
from polvbs.learn.settings import Recipe
from polvbs.learn.training import train_network

_FEWEST_EVENTS = 20


@dataclass(frozen=True)
class Tagger:
    """Network k learnt from every fold but k."""

    recipe: Recipe
    networks: tuple[Network, ...]

    def _scores(self, candidates: Candidates, network_of: np.ndarray) -> np.ndarray:
        rows = packed(candidates)
        scores = np.empty((len(rows), len(CLASSES)), np.float32)
        for index, network in enumerate(self.networks):
            mine = network_of == index
            scores[mine] = in_blocks(partial(probabilities, network), rows[mine])
        return scores

    def scores(self, candidates: Candidates, numbers: np.ndarray) -> np.ndarray:
        """The probabilities (events, 3) of LL, LT and TT, from networks that never saw them."""
        return self._scores(candidates, self.recipe.fold_of(numbers))

    def training_scores(self, candidates: Candidates, numbers: np.ndarray) -> np.ndarray:
        """The same from networks that did see them. Only for showing overtraining."""
        return self._scores(candidates, (self.recipe.fold_of(numbers) + 1) % len(self.networks))


def _check_enough(weights: np.ndarray) -> None:
    for name, column in zip(CLASSES, weights.T, strict=True):
        count = np.count_nonzero(column > 0)
        if count < _FEWEST_EVENTS or column.sum() <= 0:
            raise InputError(
                f"Too few selected events to train on: a network would get {count} with a "
                f"positive {name} weight, and needs {_FEWEST_EVENTS} and a positive sum. "
                "Use more events or a looser selection."
            )


def train_folds(
    candidates: Candidates,
    weights: np.ndarray,
    numbers: np.ndarray,
    recipe: Recipe,
    progress: Progress = silent,
) -> Tagger:
    """Train on selected events and their LL, LT and TT cross sections, an array (events, 3)."""
    rows, fold_of, folds = packed(candidates), recipe.fold_of(numbers), recipe.training.folds
    for fold in range(folds):
        _check_enough(weights[fold_of != fold])
    budget = len(rows) * (folds - 1) // folds
    done: list[float] = []
    stopped = threading.Event()

    def advance(share: float) -> None:
        if stopped.is_set():
            raise CancelledError
        done.append(share / folds)
        progress("Training the tagger", sum(done))

    def train(fold: int) -> Network:
        others, random = fold_of != fold, stream(recipe.seed, "training", fold)
        return train_network(
            rows[others], weights[others], recipe.training, budget, random, advance
        )

    advance(0)
    with ThreadPoolExecutor(usable_cores()) as pool:
        try:
            return Tagger(recipe, tuple(pool.map(train, range(folds))))
        finally:  # After Ctrl-C, the threads must not train on to the end.
            stopped.set()
