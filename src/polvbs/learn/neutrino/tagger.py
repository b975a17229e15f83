"""The semi-leptonic tagger: the share of an event's cross section that has a longitudinal W."""

import jax
import numpy as np
from scipy.special import expit

from polvbs.learn.neutrino import dense
from polvbs.learn.neutrino.dense import Lesson, Network, Trained
from polvbs.learn.neutrino.features import features, oriented
from polvbs.learn.neutrino.settings import Recipe
from polvbs.reconstruct.visible import Visible


def _inputs(visible: Visible, recipe: Recipe) -> np.ndarray:
    return features(oriented(visible)[0], recipe.constraint.w_mass)


def _loss(network: Network, batch: tuple, key: jax.Array | None) -> jax.Array:
    inputs, labels, _ = batch
    return dense.binary_loss(dense.forward(network, "dense", inputs, "silu")[:, 0], *labels.T)


def train_tagger(lesson: Lesson) -> Trained:
    """Learn from soft labels: each event's cross sections for L and for all the rest."""
    inputs, settings = _inputs(lesson.visible, lesson.recipe), lesson.recipe.posterior
    labels = np.stack([lesson.longitudinal, lesson.weights - lesson.longitudinal], axis=1)
    sizes, random = np.abs(labels).sum(axis=1), lesson.random
    fixed = dense.standardise(inputs)
    layers = dense.fresh("dense", [inputs.shape[1], *[settings.width] * settings.depth, 1], random)
    shares = (labels / np.where(sizes, sizes, 1)[:, None]).astype(np.float32)
    schedule = dense.decaying_schedule(settings, sizes)
    best, curve = dense.learn(layers, _loss, (inputs, shares), sizes, schedule, lesson)
    return Trained(best | fixed, curve)


def longitudinal_probability(network: Network, visible: Visible, recipe: Recipe) -> np.ndarray:
    return expit(dense.outputs(network, "silu", _inputs(visible, recipe))[:, 0])
