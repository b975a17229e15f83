from decimal import Decimal, localcontext

import numpy as np
import pytest
import vector

import polvbs
from polvbs.reconstruct.quadratic import choose, massless, solve
from polvbs.reconstruct.settings import W_MASS, Constraint


def roots(lepton, met, **constraint):
    column = [np.array(values, float)[:, None] for values in (lepton, met)]
    return solve(massless(*column[0]), column[1], Constraint(**constraint))


def exact_roots(lepton, met):
    """Eq. 2 as it is printed, to 80 digits: the root nearer zero first."""
    with localcontext(prec=80):
        (x, y, z), (u, v), square = map(Decimal, lepton), map(Decimal, met), Decimal(W_MASS) ** 2
        energy, dot = x * x + y * y + z * z, x * u + y * v
        a, b = z * z - energy, square * z + 2 * z * dot
        c = square**2 / 4 + dot**2 + square * dot - energy * (u * u + v * v)
        return sorted(
            (float((-b + s * (b * b - 4 * a * c).sqrt()) / (2 * a)) for s in (1, -1)), key=abs
        )


def test_one_root_is_the_true_neutrino_of_an_on_shell_decay(toy):
    lepton, neutrino = toy(1, 20_000).products[0]
    found = polvbs.solve_neutrino(lepton, neutrino, negative="zero")
    error = np.minimum(*(np.abs(each.pz - neutrino.pz) for each in (found.near, found.far)))
    assert np.median(error) < 1e-11 and error.max() < 1e-5
    for each in (found.near, found.far):
        np.testing.assert_allclose((each + lepton).mass, W_MASS, rtol=1e-8)


@pytest.mark.parametrize(
    ("lepton", "met"),
    [
        ((30, 40, 70), (60, 80)),  # collinear
        ((3000, 4000, -9000), (3000.0001, 4000)),
        ((6000, 1, 30_000), (5000, 60)),  # multi-TeV, at the edge of the discriminant
        ((1e-6, 0, 1e-6), (-50, 20)),  # a very soft lepton
        ((40, 10, -100), (1e-9, -1e-9)),  # a very soft neutrino
        ((40, 10, 100), (0, 0)),
        ((1e-3, 0, 5000), (10, 10)),  # nearly along the beam
        ((40, 0, 1e-9), (-40, 0)),  # back to back
    ],
)
def test_hard_inputs_keep_their_digits(lepton, met):
    found = roots(lepton, met)
    np.testing.assert_allclose([found.near[3, 0], found.far[3, 0]], exact_roots(lepton, met), 1e-10)


def test_a_lepton_along_the_beam_has_one_finite_solution():
    found = roots((0, 0, 100), (30, 0))
    np.testing.assert_array_equal(found.near, found.far)
    assert 200 * (found.near[0, 0] - found.near[3, 0]) == pytest.approx(W_MASS**2)


def test_the_three_treatments_of_a_negative_discriminant():
    lepton, met = (60, 0, 45), (-60, 0)  # mT = 120 GeV
    assert not roots(lepton, met).real[0] and np.isnan(roots(lepton, met).near).all()
    zero = roots(lepton, met, negative="zero")
    expected = -60, 0, (W_MASS**2 / 2 - 3600) * 45 / 3600
    np.testing.assert_allclose([zero.near[1:, 0], zero.far[1:, 0]], [expected] * 2)
    shrunk, size = roots(lepton, met, negative="transverse_mass"), W_MASS**2 / 240
    np.testing.assert_allclose(shrunk.far[1:, 0], (-size, 0, 0.75 * size))
    np.testing.assert_allclose(shrunk.near, shrunk.far)


# With mW = 80 and pT(ν) = 40 along a lepton of pT = 40, the roots are 3 pz(ℓ) ∓ √8 E(ℓ), and
# a / b = −1 / (6 pz(ℓ)). Each row has pz(ℓ), the roots, their |pν·pW|, and that times |a / b|.
#      30:  −51.4, 231.4;   4,302 and 63,698;   23.9 and 353.9
#      75:  −15.4, 465.4;   2,281 and 254,719;   5.1 and 566.0
#       9:  −89.0, 143.0;  10,314 and 24,926;  191.0 and 461.6
#      25:  −58.4, 208.4;   5,152 and 51,848;   34.3 and 345.7
#    −300:  −44.0, −1756.0; 18,321 and 3,613,679; 10.2 and 2007.6
@pytest.mark.parametrize(
    ("pz", "near", "decided_by"),
    [
        (30, -51.42, (1, 3, 4)),
        (-30, 51.42, (1, 3, 4)),
        (75, -15.42, (1, 2, 3, 4)),
        (9, -88.97, (4,)),
        (25, -58.42, (4,)),
        (-300, -43.96, (2, 3, 4)),
        (0, -113.14, ()),
    ],
)
def test_each_sign_choice_on_a_worked_case(pz, near, decided_by):
    found = roots((40, 0, pz), (40, 0), w_mass=80)
    for number, sign in enumerate(("random", *(f"selection{n}" for n in range(1, 5)))):
        chosen = [choose(found, sign, np.array([coin]))[3, 0] for coin in (0.2, 0.8)]
        other = near if number in decided_by else 6 * pz - near
        assert chosen == pytest.approx([near, other], abs=0.01), sign


@pytest.mark.parametrize("sign", ["selection1", "selection2", "selection3"])
def test_chance_decides_when_both_roots_pass(sign):
    # The roots are 7.1 and 12.9, their |pν·pW| is under 300, and a / b is −1 / 20.
    found = roots((40, 0, 10), (-39.95, 0), w_mass=80)
    chosen = [choose(found, sign, np.array([coin]))[3, 0] for coin in (0.2, 0.8)]
    assert chosen == [found.near[3, 0], found.far[3, 0]] and chosen[0] != chosen[1]


def test_one_momentum_and_bad_arguments():
    lepton, met = vector.obj(px=40, py=0, pz=75, E=85), vector.obj(pt=40, phi=0)
    assert polvbs.solve_neutrino(lepton, met, w_mass=80).neutrino.pz == pytest.approx(-15.416, 1e-4)
    with pytest.raises(polvbs.InputError, match="nearest is 'selection4'"):
        polvbs.solve_neutrino(lepton, met, sign="selection_4")
    with pytest.raises(polvbs.InputError, match="lepton must be a `vector` array with px, py, pz"):
        polvbs.solve_neutrino(met, met)
