"""MAOS and the W-mass quadratic on arrays of the `vector` package."""

from typing import Any, NamedTuple

import numpy as np
import vector

from polvbs.core.errors import InputError
from polvbs.core.seeds import stream
from polvbs.core.settings import check_choice, parse
from polvbs.reconstruct import quadratic
from polvbs.reconstruct.mt2 import minimise
from polvbs.reconstruct.settings import SIGNS, W_MASS, Constraint, Negative, Sign


def _components(**wanted: tuple[Any, str]) -> tuple[tuple[int, ...], list[np.ndarray]]:
    """The arguments' common shape, and the flat arrays of the named components of each."""
    arrays = []
    for name, (momenta, axes) in wanted.items():
        try:
            arrays += [np.asarray(getattr(momenta, axis), float) for axis in axes]
        except (AttributeError, TypeError, ValueError) as error:
            parts = ", ".join(f"p{axis}" for axis in axes)
            raise InputError(
                f"{name} must be a `vector` array with {parts} and one momentum an event, such as "
                "leptons[:, 0] of the events that have a lepton."
            ) from error
    try:
        shape = np.broadcast_shapes(*(array.shape for array in arrays))
    except ValueError as error:
        raise InputError(f"{', '.join(wanted)} must hold the same number of events.") from error
    whole = (a if a.shape == shape else np.broadcast_to(a, shape).copy() for a in arrays)
    return shape, [array.reshape(-1) for array in whole]


def _momenta(rows: np.ndarray, shape: tuple[int, ...]) -> Any:
    """Contiguous rows of (px, py) or (px, py, pz, E) as momenta, without a copy."""
    kind = vector.MomentumNumpy2D if rows.shape[-1] == 2 else vector.MomentumNumpy4D
    fields = [(name, float) for name in "xyzt"[: rows.shape[-1]]]
    return rows.view(fields).reshape(shape or 1).view(kind)[() if shape else 0]


class Maos(NamedTuple):
    """MT2 in GeV, and each lepton's neutrino as a transverse momentum."""

    mt2: np.ndarray
    neutrino1: Any
    neutrino2: Any


def maos(lepton1: Any, lepton2: Any, met: Any) -> Maos:
    """MT2 for massless leptons and neutrinos, and the neutrinos' pT at its minimum.

    MT2 is exactly 0 when the missing momentum lies between the leptons; each neutrino then runs
    along its lepton. `solve_neutrino` adds a neutrino's pz.
    """
    shape, parts = _components(lepton1=(lepton1, "xy"), lepton2=(lepton2, "xy"), met=(met, "xy"))
    mt2, neutrinos = minimise(parts[:2], parts[2:4], parts[4:])
    return Maos(mt2.reshape(shape)[()], *(_momenta(rows, shape) for rows in neutrinos))


class Solutions(NamedTuple):
    """Four-momenta of the neutrino, which are NaN for an event that is dropped."""

    neutrino: Any
    """The one that the sign choice takes."""
    near: Any
    """The one with the smaller |pz|."""
    far: Any
    real: np.ndarray
    """Whether the discriminant is at least 0."""


def solve_neutrino(
    lepton: Any,
    met: Any,
    *,
    sign: Sign = "selection4",
    negative: Negative = "drop",
    w_mass: float = W_MASS,
    seed: int = 1,
) -> Solutions:
    """The neutrinos of transverse momentum `met` that make a W with the massless `lepton`.

    `seed` decides the choices that `sign` leaves to chance.
    """
    check_choice("sign", sign, SIGNS)
    constraint = parse(Constraint, {"w_mass": w_mass, "negative": negative}, "solve_neutrino")
    shape, parts = _components(lepton=(lepton, "xyz"), met=(met, "xy"))
    roots = quadratic.solve(quadratic.massless(*parts[:3]), np.array(parts[3:]), constraint)
    chosen = quadratic.choose(roots, sign, stream(seed, "sign").random(len(roots.real)))
    each = (_momenta(p[[1, 2, 3, 0]].T.copy(), shape) for p in (chosen, roots.near, roots.far))
    return Solutions(next(each), next(each), next(each), roots.real.reshape(shape)[()])
