"""The network's inputs. Stored taggers rely on them, so a change needs a new format version."""

from itertools import combinations

import jax
import jax.numpy as jnp
import numpy as np

from polvbs.events.observables import JET1, JET2, LEPTON1, LEPTON2, MISSING, Candidates

FEATURES = 55
_PAIRS = np.array(list(combinations(range(5), 2))).T
_VISIBLE_PAIRS = np.array(list(combinations(range(MISSING), 2))).T


def packed(candidates: Candidates) -> np.ndarray:
    """One row for each event: five pT, five η, five φ, and the leptons' charge."""
    pt, eta, phi, _, charge = candidates
    return np.concatenate([pt, eta, phi, charge[:, None]], axis=1, dtype=np.float32)


def _log_scale(square: jax.Array) -> jax.Array:
    """The logarithm of a squared momentum in GeV², levelled off below 10 GeV."""
    return jnp.log(square + 100.0)


def features(row: jax.Array) -> jax.Array:
    """Inputs of one packed event that no rotation about the beam or reflection changes.

    The event is turned so that the first lepton has φ = 0, the second φ > 0, and the first jet the
    greater η. Every pair adds its cos Δφ and transverse mass, and if visible its mass and |Δη|.
    """
    pt, eta, phi, charge = row[:5], row[5:9], row[10:15] - row[10], row[15:]
    phi = jnp.where(jnp.sin(phi[LEPTON2]) < 0, -phi, phi)
    eta = jnp.where(eta[JET1] < eta[JET2], -eta, eta)
    px, py = pt * jnp.cos(phi), pt * jnp.sin(phi)

    one, other = _PAIRS
    cosine = jnp.cos(phi[one] - phi[other])
    transverse_square = 2 * pt[one] * pt[other] * (1 - cosine)
    one, other = _VISIBLE_PAIRS
    gap = eta[one] - eta[other]
    mass_square = 2 * pt[one] * pt[other] * (jnp.cosh(gap) - jnp.cos(phi[one] - phi[other]))

    def recoil(*objects: int) -> jax.Array:
        return px[np.array(objects)].sum() ** 2 + py[np.array(objects)].sum() ** 2

    systems = [recoil(LEPTON1, LEPTON2), recoil(JET1, JET2), recoil(LEPTON1, LEPTON2, MISSING)]
    return jnp.concatenate(
        [
            _log_scale(pt**2),
            eta,
            jnp.sin(phi[1:]),
            cosine,
            _log_scale(transverse_square),
            jnp.abs(gap),
            _log_scale(mass_square),
            _log_scale(jnp.stack([*systems, recoil(*range(5))])),
            pt / pt.sum(),
            charge,
        ]
    )
