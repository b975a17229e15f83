"""Independent kinematics for the tests, written with `vector` and NumPy."""

import awkward as ak
import numpy as np
import vector

from polvbs.events.table import Events

NO_CUTS = {
    "lepton_pt": 0,
    "lepton_eta": None,
    "jet_pt": 0,
    "jet_eta": None,
    "mjj": 0,
    "delta_eta_jj": 0,
}
MADGRAPH = {
    "energy": 13000,
    "charge": "plus",
    "pdf": "NNPDF23_lo_as_0130_qed",
    "scale": 91.188,
    "amplitude": "resonant",
}


def vectors(array):
    """An array (..., 4) of (E, px, py, pz) as momenta."""
    return vector.array(dict(zip(("E", "px", "py", "pz"), np.moveaxis(array, -1, 0), strict=True)))


def components(momenta):
    return np.stack([momenta.E, momenta.px, momenta.py, momenta.pz], axis=-1)


def flat_points(count, energy, seed):
    """2→6 massless momenta (count, 8, 4), uniform in phase space (the RAMBO algorithm)."""
    random = np.random.default_rng(seed)
    direction = random.normal(size=(count, 6, 3))
    direction /= np.linalg.norm(direction, axis=-1, keepdims=True)
    loose = random.gamma(2, size=(count, 6, 1)) * np.insert(direction, 0, 1, axis=-1)
    total = vectors(loose.sum(axis=1, keepdims=True).repeat(6, axis=1))
    final = components(vectors(loose).boostCM_of_p4(total)) * (energy / total.mass)[..., None]
    beams = np.tile([[1.0, 0, 0, 1], [1, 0, 0, -1]], (count, 1, 1)) * energy / 2
    return np.concatenate([beams, final], axis=1)


def outgoing(events, *pdg_ids):
    """The outgoing particles with these |pdg|, in falling pT: momenta of shape (events, n)."""
    particles = events["particles"]
    wanted = sum(abs(particles.pdg) == pdg for pdg in pdg_ids) > 0
    chosen = particles[wanted & (particles.status == 1)]
    chosen = chosen[ak.argsort(np.hypot(chosen.px, chosen.py), ascending=False)]
    return vector.array({name: ak.to_numpy(chosen[name]) for name in ("E", "px", "py", "pz")})


def jets(events):
    return outgoing(events, 1, 2, 3, 4, 21)


def with_particles(events, particles):
    return Events(ak.with_field(events.data, particles, "particles"), events.sample)


def weighted_mean(values, weight):
    """The mean and its standard error."""
    mean = np.average(values, weights=weight)
    return mean, np.sqrt(np.sum((weight * (values - mean)) ** 2)) / abs(weight.sum())


def histogram(values, weight, edges):
    """The sum of weights in each bin, and its variance."""
    return np.histogram(values, edges, weights=weight)[0], np.histogram(
        values, edges, weights=weight**2
    )[0]
