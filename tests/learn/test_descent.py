import jax.numpy as jnp
import numpy as np
import pytest

from polvbs.learn.descent import Adam, Plan, descend, standardisation


def squared_error(mean, batch, key):
    return jnp.square(batch[0] - mean).mean()


def test_descent_finds_the_weighted_mean_and_stops_early():
    values, weights = np.tile([[0, 1, np.nan], [1, 3, 0]], 1000).astype(np.float32)
    done, plan = [], Plan(batch=50, rounds=500, patience=3)
    given = jnp.zeros(()), squared_error, (values,), Adam(0.01), plan, np.random.default_rng(0)
    mean, curve = descend(*given, weights=weights, advance=done.append)
    assert mean == pytest.approx(0.75, abs=0.05)
    assert len(curve.validation) == np.argmin(curve.validation) + 4
    assert curve.training[-1] == pytest.approx(0.75 * 0.25, abs=0.01)
    assert sum(done) == pytest.approx(1)


def test_standardisation_holds_in_any_unit_and_ignores_constants():
    inputs = np.random.default_rng(0).normal([5e6, 0, 0.1, 0], [1e6, 1e-9, 0, 0], (300_000, 4))
    centre, scale = standardisation(inputs.astype(np.float32))
    standard = (inputs - centre) * scale
    assert standard.mean(axis=0) == pytest.approx(0, abs=1e-5)
    assert standard.std(axis=0) == pytest.approx([1, 1, 0, 0])
