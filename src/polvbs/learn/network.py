"""The network, from one packed event to the logits of LL, LT and TT."""

from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from polvbs.learn.features import FEATURES, features

CLASSES = ("LL", "LT", "TT")
_BLOCK = 4096


class Network(eqx.Module):
    """A dense network on standardised features."""

    centre: jax.Array
    scale: jax.Array
    layers: eqx.nn.MLP

    @classmethod
    def fresh(cls, width: int, depth: int, key: jax.Array) -> "Network":
        """Random weights, and no standardisation."""
        layers = eqx.nn.MLP(
            FEATURES, len(CLASSES), width, depth, jax.nn.silu, dtype=jnp.float32, key=key
        )
        return cls(jnp.zeros(FEATURES, jnp.float32), jnp.ones(FEATURES, jnp.float32), layers)

    def __call__(self, row: jax.Array) -> jax.Array:
        return self.layers((features(row) - self.centre) * self.scale)

    def arrays(self) -> dict[str, jax.Array]:
        """Every parameter, under the name that it is stored by."""
        named = {"centre": self.centre, "scale": self.scale}
        for index, layer in enumerate(self.layers.layers):
            assert layer.bias is not None
            named |= {f"weight{index}": layer.weight, f"bias{index}": layer.bias}
        return named


def in_blocks(function: Callable[[np.ndarray], jax.Array], rows: np.ndarray) -> np.ndarray:
    """`function` of all rows. Blocks have one size, so it compiles once and rounds alike."""
    results = []
    for start in range(0, max(len(rows), 1), _BLOCK):
        piece = rows[start : start + _BLOCK]
        padded = np.pad(piece, [(0, _BLOCK - len(piece)), (0, 0)], constant_values=1)
        results.append(np.asarray(function(padded))[: len(piece)])
    return np.concatenate(results)


@eqx.filter_jit
def probabilities(network: Network, rows: np.ndarray) -> jax.Array:
    """The probability of each class for each packed event."""
    return jax.vmap(lambda row: jax.nn.softmax(network(row)))(rows)
