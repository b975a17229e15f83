"""The dense layer that the tagger and the baselines are built from."""

from collections.abc import Sequence
from itertools import pairwise

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np


class Layer(eqx.Module):
    """An affine map of the last axis."""

    weight: jax.Array
    """(inputs, outputs), the layout in which small batches multiply fastest."""
    bias: jax.Array

    def __call__(self, x: jax.Array) -> jax.Array:
        return x @ self.weight + jnp.expand_dims(self.bias, range(x.ndim - 1))


def stack(sizes: Sequence[int], random: np.random.Generator) -> tuple[Layer, ...]:
    """Layers from each size to the next, with Glorot's uniform weights and no bias."""
    weights = (random.uniform(-1, 1, shape) * np.sqrt(6 / sum(shape)) for shape in pairwise(sizes))
    return tuple(
        Layer(*jax.device_put([weight.astype(np.float32), np.zeros(weight.shape[1], np.float32)]))
        for weight in weights
    )
