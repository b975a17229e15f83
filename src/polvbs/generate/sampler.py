"""Adaptive importance sampling of the unit cube and of one discrete choice.

Choices come in families, each with a VEGAS grid that flattens each dimension alone. What it cannot
see, the correlations between dimensions and with the choice, is learnt by a mixture of products of
coarse histograms on top.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polvbs.core.chunks import Mapper
from polvbs.core.compiled import kernel
from polvbs.core.weights import effective_count

_FINE = 256
_COARSE = 16
_SLICE = 16_384
_SAFE_SHARE = 0.04
"""The weight of the first component, which stays flat so that no region is starved."""
_LEAST_FAMILY_SHARE = 0.1


class Sampler(NamedTuple):
    family: np.ndarray
    """Of each choice."""
    edges: np.ndarray
    """Shape (families, dimensions, fine bins + 1)."""
    bins: np.ndarray
    """Shape (dimensions, coarse bins, components): each component's density over a flat one."""
    choices: np.ndarray
    """Shape (choices, components): the joint probability of a choice and a component."""


class Found(NamedTuple):
    """Points at which the integrand is not 0."""

    cube: np.ndarray
    choice: np.ndarray
    value: np.ndarray
    weight: np.ndarray
    """The value over the density that it was drawn from."""


def flat_sampler(dimensions: int, family: np.ndarray) -> Sampler:
    edges = np.tile(np.linspace(0, 1, _FINE + 1), (family.max() + 1, dimensions, 1))
    choices = np.full((len(family), 1), 1 / len(family))
    return Sampler(family, edges, np.ones((dimensions, _COARSE, 1)), choices)


@kernel
def draw(sampler: Sampler, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points in single precision, choices and 1/density, from dimensions + 1 uniforms each."""
    size, (dimensions, _, components) = len(uniform), sampler.bins.shape
    cube, choice = np.empty((size, dimensions), np.float32), np.empty(size, np.int64)
    inverse, terms = np.empty(size), np.empty(components)
    joint = np.cumsum(sampler.choices)
    below = np.zeros((components, dimensions, _COARSE + 1))
    for k in range(components):
        for d in range(dimensions):
            below[k, d, 1:] = np.cumsum(sampler.bins[d, :, k]) / _COARSE
    for point in range(size):
        c, k = divmod(np.searchsorted(joint, uniform[point, dimensions] * joint[-1]), components)
        for other in range(components):
            terms[other] = sampler.choices[c, other]
        stretch, grid = 1.0, sampler.family[c]
        for d in range(dimensions):
            r, coarse = uniform[point, d], 0
            for half in (8, 4, 2, 1):
                coarse += half * (below[k, d, coarse + half] <= r)
            inside = (r - below[k, d, coarse]) * _COARSE / sampler.bins[d, coarse, k]
            place = min(coarse + inside, _COARSE - 1e-9) * (_FINE // _COARSE)
            fine = int(place)
            width = sampler.edges[grid, d, fine + 1] - sampler.edges[grid, d, fine]
            cube[point, d] = sampler.edges[grid, d, fine] + (place - fine) * width
            stretch *= width * _FINE
            row = sampler.bins[d, coarse]
            for other in range(components):
                terms[other] *= row[other]
        choice[point], inverse[point] = c, stretch / terms.sum()
    return cube, choice, inverse


@kernel
def _locate(
    edges: np.ndarray, family: np.ndarray, cube: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's fine bins, and the volume that the grid gives it."""
    fine, stretch = np.empty(cube.shape, np.uint8), np.ones(len(cube))
    for point in range(len(cube)):
        grid = family[point]
        for d in range(cube.shape[1]):
            index, half = 0, _FINE // 2
            while half:
                index += half * (edges[grid, d, index + half] <= cube[point, d])
                half //= 2
            fine[point, d] = index
            stretch[point] *= (edges[grid, d, index + 1] - edges[grid, d, index]) * _FINE
    return fine, stretch


@kernel
def _expect(
    sampler: Sampler,
    fine: np.ndarray,
    choice: np.ndarray,
    value: np.ndarray,
    weight: np.ndarray,
    most: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The weight that each component owns in each bin and choice: the E step of EM.

    A point counts more by the root of its value over the present density. That aims between the
    likelihood, which neglects tails, and the variance, whose estimate they make too noisy.
    """
    bins, choices = np.zeros_like(sampler.bins), np.zeros_like(sampler.choices)
    dimensions, _, components = bins.shape
    terms = np.empty(components)
    for point in range(len(fine)):
        for k in range(components):
            terms[k] = sampler.choices[choice[point], k]
        for d in range(dimensions):
            row = sampler.bins[d, fine[point, d] // (_FINE // _COARSE)]
            for k in range(components):
                terms[k] *= row[k]
        density = terms.sum()
        count = min(weight[point] * np.sqrt(value[point] / density), most) / density
        for k in range(components):
            terms[k] *= count
            choices[choice[point], k] += terms[k]
        for d in range(dimensions):
            row = bins[d, fine[point, d] // (_FINE // _COARSE)]
            for k in range(components):
                row[k] += terms[k]
    return bins, choices


def _maximise(sampler: Sampler, bins: np.ndarray, choices: np.ndarray, points: float) -> Sampler:
    """The M step, for counts worth `points` equal ones. Thin bins are propped up."""
    scale = points / choices.sum()
    bins, choices = bins * scale, choices * scale
    beside = np.pad(bins, ((0, 0), (1, 1), (0, 0)), mode="edge")
    bins = 0.9 * bins + 0.05 * (beside[:, 2:] + beside[:, :-2]) + 1
    bins = 0.99 * bins / bins.mean(axis=1, keepdims=True) + 0.01
    # Some points go to all choices more evenly, and to all families alike.
    broad, family = choices.sum(axis=1) ** 0.6 + 1e-9, sampler.family
    broad = 0.9 * broad / np.bincount(family, broad)[family] + 0.1 / np.bincount(family)[family]
    families = len(np.unique(family))
    broad = broad[:, None] / families
    choices = choices + (0.03 * choices.sum(axis=0) + 2 * np.sqrt(len(broad))) * broad
    if bins.shape[2] > 1:
        bins[:, :, 0] = 1
        choices[:, :1] = broad * choices[:, 1:].sum() * _SAFE_SHARE
    starved = np.bincount(family, choices.sum(axis=1))[family, None] / choices.sum()
    choices *= np.maximum(_LEAST_FAMILY_SHARE / starved, 1)
    return sampler._replace(bins=bins, choices=choices / choices.sum())


def _regrid(edges: np.ndarray, fine: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Edges that share the weight evenly, smoothed more for fewer points, with a flat floor."""
    if len(weight) < 10:
        return edges
    weight = without_outliers(weight)
    reach = int(np.clip(1500 / np.sqrt(effective_count(weight)), 4, 40))
    window = np.hanning(2 * reach + 1)
    result = np.empty_like(edges)
    for d, old in enumerate(edges):
        counts = np.convolve(
            np.pad(np.bincount(fine[:, d], weight, _FINE), reach, "symmetric"), window, "valid"
        )
        share = counts**0.8
        below = np.cumulative_sum(
            0.98 * share / share.sum() + 0.02 * np.diff(old), include_initial=True
        )
        result[d] = np.interp(np.linspace(0, below[-1], _FINE + 1), below, old)
    return result


def without_outliers(weight: np.ndarray) -> np.ndarray:
    """The weights with the largest few cut down, so that no single point decides anything."""
    return np.minimum(weight, np.quantile(weight, max(1 - 30 / len(weight), 0.9)))


def _pooled(rounds: Sequence[Found]) -> Found:
    """The points of several rounds, with weights that add up to their effective count."""
    weights = [without_outliers(found.weight) for found in rounds]
    weights = [weight * effective_count(weight) / weight.sum() for weight in weights]
    cube, choice, value, _ = map(np.concatenate, zip(*rounds, strict=True))
    return Found(cube, choice, value, np.concatenate(weights))


def refit(
    sampler: Sampler,
    rounds: Sequence[Found],
    components: int,
    random: np.random.Generator,
    mapper: Mapper,
) -> Sampler:
    """A sampler fitted to the points of the last rounds.

    With one component the grid moves. With more, it stays and the mixture is fitted.
    """
    found = _pooled(rounds)
    points, family = effective_count(found.weight), sampler.family[found.choice]
    fine, stretch = _locate(sampler.edges, family, found.cube)
    if components == 1:
        counts = np.bincount(found.choice, found.weight, len(sampler.choices))[:, None]
        edges = np.array(
            [
                _regrid(old, fine[family == i], found.weight[family == i])
                for i, old in enumerate(sampler.edges)
            ]
        )
        return _maximise(sampler, sampler.bins, counts, points)._replace(
            edges=edges, bins=sampler.bins
        )

    passes = 4
    if sampler.bins.shape[2] != components:
        # Components start as gentle random slopes, so that they can part.
        slopes = random.normal(0, 0.7, (len(sampler.bins), 1, components))
        bins = np.exp(slopes * np.linspace(-1, 1, _COARSE)[:, None])
        choices = np.tile(sampler.choices.sum(axis=1, keepdims=True) / components, components)
        sampler, passes = (
            sampler._replace(bins=bins / bins.mean(axis=1, keepdims=True), choices=choices),
            10,
        )
    value = found.value * stretch / rounds[-1].weight.mean()
    most = 3 * found.weight.max()
    slices = [slice(start, start + _SLICE) for start in range(0, len(fine), _SLICE)]

    def expect(part: slice) -> tuple[np.ndarray, np.ndarray]:
        return _expect(
            sampler, fine[part], found.choice[part], value[part], found.weight[part], most
        )

    for _ in range(passes):
        bins, choices = (np.sum(each, axis=0) for each in zip(*mapper(expect, slices), strict=True))
        sampler = _maximise(sampler, bins, choices, points)
    return sampler
