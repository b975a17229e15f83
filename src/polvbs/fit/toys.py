"""Pseudo-experiments whose data and templates come from different simulated events."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from polvbs.core.chunks import Mapper
from polvbs.core.errors import InputError
from polvbs.core.seeds import stream
from polvbs.core.settings import Settings
from polvbs.fit.likelihood import GREATEST_STRENGTH, Likelihood
from polvbs.fit.model import Model, check_templates
from polvbs.fit.templates import Templates

BLOCKS = 64
"""The simulated events are dealt into so many blocks, half of which make the templates."""
_STRENGTHS, _CHUNK = (0, 1, 2), 100
_LEVELS = {68: 1.0, 95: 3.8415}


class Closure(Settings):
    """How the fit recovers one true strength of LL. Strengths may be negative in these fits."""

    injected: float
    fitted: int
    failed: int
    mean: float
    scatter: float
    error: float
    """The mean of the fits' own errors."""
    coverage: dict[int, float]
    """The share of the 68% and 95% profile intervals that hold the true strength."""


def _half(channel: Templates, chosen: np.ndarray) -> Templates:
    """The templates that half of the blocks give. Variations keep those of all blocks."""
    whole = channel.rebinned(lambda a: a.reshape(*a.shape[:-1], BLOCKS, -1).sum(axis=-2))
    half = replace(channel, shifts={}, coupling=None, observed=None)
    half = half.rebinned(lambda values: chosen @ values.reshape(BLOCKS, -1)).scaled(2)
    return replace(whole, yields=half.yields, covariance=half.covariance)


def _experiment(
    blocks: Sequence[Templates], model: Model, strength: float, random: np.random.Generator
) -> tuple[float, float, float]:
    """The fitted strength, its error, and −2 ln of the likelihood ratio at the true one."""
    chosen, channels = random.permutation(BLOCKS) < BLOCKS // 2, []
    for channel in blocks:
        ll, rest = (
            2 * ~chosen @ (channel.total() - channel.total("LL")).reshape(BLOCKS, -1),
            2 * ~chosen @ channel.total("LL").reshape(BLOCKS, -1),
        )
        counts = random.poisson(np.maximum(strength * ll + rest, 0)).astype(float)
        channels.append(replace(_half(channel, chosen), observed=counts))
    try:
        check_templates(channels)
    except InputError:
        return np.nan, np.nan, np.nan
    likelihood = Likelihood(model.applied(channels), -GREATEST_STRENGTH)
    centres = random.normal(size=len(likelihood.names))
    likelihood = likelihood.with_data(likelihood.data._replace(centres=centres))
    true = likelihood.minimise({"mu_LL": strength})
    best, at = likelihood.minimise(start=true.parameters), likelihood.index["mu_LL"]
    if not (best.converged and true.converged):
        return np.nan, np.nan, np.nan
    variance = 2 * np.linalg.pinv(likelihood.evaluate(best.parameters)[2], hermitian=True)[at, at]
    return best.parameters[at], np.sqrt(variance), true.deviance - best.deviance


def _chunk(
    blocks: Sequence[Templates], model: Model, seed: int, place: tuple[int, int]
) -> np.ndarray:
    strength, first = place
    numbers = range(first, min(first + _CHUNK, model.settings.pseudo_experiments))
    streams = (stream(seed, "pseudo-experiment", strength, number) for number in numbers)
    return np.array([_experiment(blocks, model, strength, random) for random in streams])


def _closure(strength: float, fits: np.ndarray) -> Closure:
    value, error, excess = fits[np.isfinite(fits).all(axis=1)].T
    if not len(value):
        raise InputError("No pseudo-experiment could be fitted; use more simulated events.")
    return Closure(
        injected=strength,
        fitted=len(value),
        failed=len(fits) - len(value),
        mean=value.mean(),
        scatter=value.std(),
        error=error.mean(),
        coverage={percent: np.mean(excess < level) for percent, level in _LEVELS.items()},
    )


def pseudo_experiments(
    blocks: Sequence[Templates], model: Model, seed: int, mapper: Mapper
) -> tuple[Closure, ...]:
    """At each true strength. The channels hold the bins of `BLOCKS` blocks one after another.

    The centres of the constraints are drawn too, so the intervals should cover.
    """
    places = product(_STRENGTHS, range(0, model.settings.pseudo_experiments, _CHUNK))
    fits = np.concatenate(list(mapper(partial(_chunk, blocks, model, seed), places)))
    return tuple(map(_closure, _STRENGTHS, np.split(fits, len(_STRENGTHS))))
