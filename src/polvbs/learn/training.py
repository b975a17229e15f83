"""Training one network on soft labels, which may be hard, weighted or negative."""

from collections.abc import Callable
from typing import NamedTuple, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax

from polvbs.learn.features import features
from polvbs.learn.network import Network, in_blocks
from polvbs.learn.settings import Training

_VALIDATION_SHARE = 0.15
_MOST_VALIDATION = 40_000
_ROUNDS = 20
# Rates for a whole training, so that they suit a short one and a long one alike.
_AVERAGING, _DECAY = 10.0, 1.5
# A floor under each probability bounds the loss, which negative weights would send to −∞.
_FLOOR = 1e-3

_features = jax.jit(jax.vmap(features))


def _loss(layers: eqx.nn.MLP, inputs: jax.Array, targets: jax.Array) -> jax.Array:
    probabilities = jax.vmap(lambda event: jax.nn.softmax(layers(event)))(inputs)
    return -(targets * jnp.log(probabilities + _FLOOR)).sum() / len(inputs)


_validation_loss = eqx.filter_jit(_loss)


def _optimiser(peak: float, steps: int) -> optax.GradientTransformation:
    """Muon between hidden layers, which it trains in fewer steps; elsewhere it overfits sooner."""
    rate = optax.warmup_cosine_decay_schedule(0.0, peak, steps // 20, steps + 1, 0.01 * peak)
    decay = _DECAY / (peak * steps)

    def kinds(layers: eqx.nn.MLP) -> eqx.nn.MLP:
        hidden = [id(layer.weight) for layer in layers.layers[1:-1]]
        return jax.tree.map(lambda array: "muon" if id(array) in hidden else "adam", layers)

    optimisers = {
        "muon": optax.contrib.muon(rate, weight_decay=decay),
        "adam": optax.adamw(rate, b2=0.99, weight_decay=decay),
    }
    return optax.partition(optimisers, kinds)


class _State(NamedTuple):
    layers: eqx.nn.MLP
    average: eqx.nn.MLP
    """Of the recent layers. It has less of the steps' noise, and is what training returns."""
    optimiser: optax.OptState


@eqx.filter_jit
def _descend(state: _State, batches: tuple, peak: float, steps: int) -> _State:
    arrays, structure = eqx.partition(state, eqx.is_array)

    def step(now: _State, batch: tuple) -> tuple[_State, None]:
        slope = jax.grad(lambda w: _loss(eqx.combine(w, structure.layers), *batch))(now.layers)
        updates, optimiser = _optimiser(peak, steps).update(slope, now.optimiser, now.layers)
        layers = eqx.apply_updates(now.layers, updates)
        average = optax.incremental_update(layers, now.average, _AVERAGING / steps)
        return _State(layers, cast(eqx.nn.MLP, average), optimiser), None

    return eqx.combine(jax.lax.scan(step, arrays, batches)[0], structure)


def _standardised(network: Network, rows: np.ndarray) -> tuple[Network, np.ndarray]:
    """The network with its standardisation set from `rows`, and their standardised features."""
    inputs = in_blocks(_features, rows)
    centre = inputs.mean(axis=0, dtype=np.float64).astype(np.float32)
    inputs -= centre
    spread = np.sqrt(np.square(inputs).mean(axis=0, dtype=np.float64)).astype(np.float32)
    # What never varies in training, such as the charge in a W⁺W⁺ sample, is ignored ever after.
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-4)
    inputs *= scale
    return Network(jnp.asarray(centre), jnp.asarray(scale), network.layers), inputs


def train_network(
    rows: np.ndarray,
    weights: np.ndarray,
    settings: Training,
    budget: int,
    random: np.random.Generator,
    advance: Callable[[float], None],
) -> Network:
    """The network with the least loss on held-back events, among those that training passes.

    `weights` is (events, classes), and each class's sum is positive. `budget` is the number of
    events that sets the batch size and the steps; folds share it, and so compile once. `advance`
    is told of each share of the work as it is done.
    """
    key = jax.random.key(random.integers(2**31))
    network, inputs = _standardised(Network.fresh(settings.width, settings.depth, key), rows)

    # The classes count equally in training. Their real shares return as an offset of the logits.
    priors = weights.sum(axis=0)
    targets = weights / priors
    size = np.abs(targets).sum(axis=1)
    order = random.permutation(np.flatnonzero(size))
    held_back, taught = np.split(
        order, [min(int(_VALIDATION_SHARE * len(order)), _MOST_VALIDATION)]
    )
    validation = inputs[held_back], (targets[held_back] / size.mean()).astype(np.float32)
    directions = (targets / np.where(size, size, 1)[:, None]).astype(np.float32)
    ladder = np.cumsum(size[taught]) / size[taught].sum()

    batch = int(np.clip(2 ** round(np.log2(budget / 48)), 64, 512))
    round_steps = -(-min(settings.steps, settings.epochs * budget // batch + 1) // _ROUNDS)
    plan = settings.learning_rate, round_steps * _ROUNDS
    layers = network.layers
    state = _State(layers, layers, _optimiser(*plan).init(eqx.filter(layers, eqx.is_array)))
    best, least = layers, np.inf
    for _ in range(_ROUNDS):
        # Events are drawn in proportion to their weight, at even steps so that few repeat.
        draws = round_steps * batch
        drawn = np.searchsorted(ladder[:-1], (np.arange(draws) + random.random()) / draws)
        chosen = random.permutation(taught[drawn]).reshape(round_steps, batch)
        state = _descend(state, (inputs[chosen], directions[chosen]), *plan)
        if (loss := float(_validation_loss(state.average, *validation))) < least:
            best, least = state.average, loss
        advance(1 / _ROUNDS)

    offset = jnp.asarray(np.log(priors / priors.sum()), jnp.float32)
    best = eqx.tree_at(lambda mlp: mlp.layers[-1].bias, best, replace_fn=lambda b: b + offset)
    return Network(network.centre, network.scale, best)
