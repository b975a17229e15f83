"""The kinematic methods on the objects of either channel."""

import numpy as np

from polvbs.core.seeds import uniform_of
from polvbs.reconstruct.mt2 import minimise
from polvbs.reconstruct.quadratic import Roots, choose, solve
from polvbs.reconstruct.settings import Constraint, Sign
from polvbs.reconstruct.visible import Visible


def maos_momenta(visible: Visible) -> tuple[np.ndarray, np.ndarray]:
    """MT2 (events,) and the neutrinos' transverse momenta (2, leptons, events)."""
    mt2, neutrinos = minimise(visible.leptons[1:3, 0], visible.leptons[1:3, 1], visible.missing)
    return mt2, neutrinos.transpose(2, 0, 1)


def roots_of(visible: Visible, constraint: Constraint) -> Roots:
    """Each lepton's two solutions, for the missing momentum or, with two, MAOS's share of it."""
    single = visible.channel == "semileptonic"
    transverse = visible.missing[:, None] if single else maos_momenta(visible)[1]
    return solve(visible.leptons, transverse, constraint)


def chosen_neutrinos(visible: Visible, roots: Roots, sign: Sign, seed: int) -> np.ndarray:
    """(4, leptons, events). What is left to chance follows from each event's own number."""
    coins = [uniform_of(visible.numbers, seed, f"sign{i}") for i in range(len(visible.charges))]
    return choose(roots, sign, np.array(coins))
