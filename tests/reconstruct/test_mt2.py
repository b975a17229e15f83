import awkward as ak
import numpy as np
import pytest
import vector
from mt2 import mt2

import polvbs


def momenta(values):
    values = np.asarray(values, complex)
    return vector.array({"px": values.real, "py": values.imag})


def maos(a, b, q):
    found = polvbs.maos(momenta(a), momenta(b), momenta(q))
    return found.mt2, *(p.px + 1j * p.py for p in found[1:])


def square(a, p):
    """mT², in a form without cancellation: the parabolic coordinate of p about a."""
    return 4 * np.sqrt(p * np.conj(a)).imag ** 2


def golden_section(function, count, reach):
    """The least value of a convex function of one variable, for each event."""
    shrink = (np.sqrt(np.longdouble(5)) - 1) / 2
    low = np.full(count, np.longdouble(-reach))
    high, inner = -low, low * (1 - 2 * shrink)
    least = function(inner)
    for _ in range(85):  # `inner` is the best point so far, and is nearer to `high` than to `low`
        trial = inner + (1 - shrink) * (low - inner)
        value = function(trial)
        better = value < least
        low, high = np.where(better, low, high), np.where(better, inner, trial)
        inner, least = np.where(better, trial, inner), np.minimum(value, least)
    return least


def minimised(a, b, q):
    """Eq. 5 by nested searches over the first neutrino's px and py, in extended precision."""
    a, b, q = (each.astype(np.clongdouble) for each in (a, b, q))

    def over_y(x):
        return golden_section(
            lambda y: np.maximum(square(a, x + 1j * y), square(b, q - x - 1j * y)), len(a), 1e7
        )

    return np.sqrt(golden_section(over_y, len(a), 1e7)).astype(float)


def random_events(count, seed, decades=0.5):
    random = np.random.default_rng(seed)
    sizes = 80 * 10 ** random.uniform(-decades, decades, (3, count))
    return sizes * np.exp(1j * random.uniform(-np.pi, np.pi, (3, count)))


def test_it_agrees_with_a_precise_minimisation():
    a, b, q = np.concatenate([random_events(40, 1), random_events(60, 2, 1.8)], axis=1)
    turn = np.exp(1j * 10.0 ** -np.arange(10))
    b[:10], b[10:20] = 0.6 * a[:10] * turn, -2 * a[10:20] * np.exp(1j * np.geomspace(0.3, 1e-3, 10))
    q[20:30], b[30] = a[20:30] * turn, a[30]
    np.testing.assert_allclose(maos(a, b, q)[0], minimised(a, b, q), rtol=0, atol=1e-6)


def test_it_agrees_with_the_mt2_package():
    a, b, q = random_events(100_000, 3)
    theirs = mt2(0, a.real, a.imag, 0, b.real, b.imag, q.real, q.imag, 0, 0)
    np.testing.assert_allclose(maos(a, b, q)[0], theirs, rtol=0, atol=0.1)


def test_the_momenta_reach_the_minimum_over_twelve_decades():
    """The value is a lower bound by construction, so momenta that reach it prove it."""
    a, b, q = random_events(200_000, 4, 6)
    value, first, second = maos(a, b, q)
    scale = np.abs([first, second, q]).max(axis=0)
    assert (np.abs(first + second - q) <= 1e-15 * scale).all()
    for lepton, neutrino in ((a, first), (b, second)):
        error = np.abs(square(lepton, neutrino) - value**2)
        assert (error <= 1e-11 * np.abs(lepton) * scale).all()


def test_it_is_exactly_zero_between_the_leptons_and_the_neutrinos_follow_them():
    a, b, _ = random_events(10_000, 5)
    shares = np.random.default_rng(6).exponential(1, (2, len(a)))
    shares[0, :100] = shares[1, 50:150] = 0
    value, first, second = maos(a, b, shares[0] * a + shares[1] * b)
    assert not value.any()
    np.testing.assert_allclose([first, second], shares * [a, b], atol=1e-6)
    assert (maos(a, b, -(shares[0] + 0.01) * a + shares[1] * b)[0] > 0).all()


@pytest.mark.parametrize(
    ("a", "b", "q", "value", "first"),
    [
        (30, 60, 50, 0, 25),
        (30, 60, -50, np.sqrt(4 * 20 * 50), -100 / 3),
        (30, -60, 50, 0, 50),
        (30, -60, -50 + 8j, 0, 4j),
        (30, 60j, 0, 0, 0),
        (0, 60j, 10 - 5j, 0, 10 - 5j),
        (30, 0, 10 - 5j, 0, 0),
    ],
)
def test_degenerate_events_have_the_documented_momenta(a, b, q, value, first):
    assert np.ravel(maos([a], [b], [q])) == pytest.approx([value, first, q - first], abs=1e-9)


def test_rotation_reflection_exchange_and_scale():
    a, b, q = random_events(2000, 7)
    value, first, second = maos(a, b, q)
    moved = maos(*(3 * np.exp(0.7j) * np.conj(each) for each in (b, a, q)))
    np.testing.assert_allclose(moved[0], 3 * value, rtol=1e-9)
    np.testing.assert_allclose(moved[1], 3 * np.exp(0.7j) * np.conj(second), rtol=1e-7)
    np.testing.assert_allclose(moved[2], 3 * np.exp(0.7j) * np.conj(first), rtol=1e-7)


def test_it_takes_any_kind_of_vector_and_keeps_nan_to_its_event():
    a, b, q = random_events(5, 8)
    expected = maos(a, b, q)[0]
    polar = [
        {"pt": np.abs(p), "phi": np.angle(p), "eta": p.real, "mass": 0 * p.real} for p in (a, b, q)
    ]
    np.testing.assert_allclose(polvbs.maos(*map(vector.zip, polar)).mt2, expected)
    one = polvbs.maos(*(vector.obj(px=p[0].real, py=p[0].imag) for p in (a, b, q)))
    assert one.mt2 == pytest.approx(expected[0]) and np.isfinite(one.neutrino1.pt)
    assert len(maos([], [], [])[0]) == 0
    a[2] = np.nan
    np.testing.assert_allclose(maos(a, b, q)[0], np.where(np.isnan(a), np.nan, expected))
    with pytest.raises(polvbs.InputError, match="same number of events"):
        maos(a, b[:3], q)
    jagged = vector.zip({"px": ak.Array([[1.0], []]), "py": ak.Array([[1.0], []])})
    with pytest.raises(polvbs.InputError, match="one momentum an event"):
        polvbs.maos(jagged, jagged, jagged)
