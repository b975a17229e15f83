"""A parametrised CMS-like response to the hard process, radiation included.

Lepton efficiencies, the muon resolution, the jet energy correction and the b-tag rates are those
of Delphes' CMS card. Radiation, isolation and the other resolutions are tuned to same-sign WW
events through Pythia 8 and that card, with R = 0.4 jets and neither multi-parton interactions nor
pile-up.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from polvbs.core.seeds import mix, uniform_of
from polvbs.events import kinematics

ELECTRON, CHARM, BOTTOM, GLUON = 11, 4, 5, 21
JET_THRESHOLD, JET_ACCEPTANCE, LEPTON_THRESHOLD = 20.0, 5.0, 10.0


@dataclass(frozen=True)
class Objects:
    """Objects of one kind, as arrays (slots, events). An empty slot has pT = 0."""

    pt: np.ndarray
    eta: np.ndarray
    phi: np.ndarray
    mass: np.ndarray
    pdg: np.ndarray

    @property
    def transverse(self) -> np.ndarray:
        """px + i py."""
        return self.pt * np.exp(1j * self.phi)


@dataclass(frozen=True)
class _Dice:
    """Random arrays (slots, events) that depend only on the event's number, slot and label."""

    keys: np.ndarray
    seed: int

    @classmethod
    def of(cls, numbers: np.ndarray, slots: int, seed: int) -> "_Dice":
        return cls(mix(numbers) + np.arange(slots, dtype=np.uint64)[:, None], seed)

    def uniform(self, label: str) -> np.ndarray:
        return uniform_of(self.keys, self.seed, label)

    def normal(self, label: str) -> np.ndarray:
        return ndtri(self.uniform(label))


def _radiate(partons: Objects, dice: _Dice) -> tuple[Objects, Objects]:
    """Each parton after one emission outside its jet, against which it recoils, and the gluon."""
    share = 0.9 * dice.uniform("emission share") ** 3.6 * (partons.pt.clip(50) / 100) ** -0.6
    share = share.clip(max=0.95)
    gluons = Objects(
        pt=share * partons.pt,
        eta=partons.eta + 4.5 * dice.normal("emission rapidity"),
        phi=kinematics.delta_phi(partons.phi, 0.3 * dice.normal("emission azimuth")),
        mass=np.zeros_like(share),
        pdg=np.full_like(partons.pdg, GLUON),
    )
    left = partons.transverse - gluons.transverse
    eta = partons.eta + share * (0.48 * np.sign(partons.eta) + 0.35 * dice.normal("recoil"))
    return replace(partons, pt=np.abs(left), eta=eta, phi=np.angle(left)), gluons


def _measure_jets(partons: Objects, dice: _Dice, kind: str) -> tuple[Objects, np.ndarray]:
    """The corrected jets, with `pdg` 5 if b-tagged, and the px + i py that they mismeasure."""
    pt, eta, flavour = partons.pt.clip(1), np.abs(partons.eta), np.abs(partons.pdg)
    resolution = np.sqrt(0.07**2 + 0.7**2 / pt).clip(max=0.5)
    raw = (
        partons.pt * np.exp(resolution * dice.normal(f"{kind} resolution")) * (eta < JET_ACCEPTANCE)
    )
    in_cone = 0.95 * raw
    corrected = np.sqrt(in_cone * (in_cone + (2.5 - 0.15 * eta) ** 2)) * (in_cone > JET_THRESHOLD)
    tag_rate = np.select(
        [flavour == BOTTOM, flavour == CHARM],
        [
            21.25 * np.tanh(0.0025 * pt) / (1 + 0.063 * pt),
            0.25 * np.tanh(0.018 * pt) / (1 + 0.0013 * pt),
        ],
        0.02 + 3.8e-5 * pt,  # Half of the constant is from heavy flavour made in the shower.
    )
    tagged = (dice.uniform(f"{kind} b tag") < tag_rate) & (eta < 2.5)
    jets = replace(partons, pt=corrected, mass=0.1 * corrected, pdg=BOTTOM * tagged)
    return jets, ((raw - partons.pt) * np.exp(1j * partons.phi)).sum(axis=0)


def _isolated(leptons: Objects, hadrons: list[Objects]) -> np.ndarray:
    """Whether the hadronic pT around each lepton is a small enough share of its own."""
    around = np.zeros_like(leptons.pt)
    for source in hadrons:
        for pt, eta, phi in zip(source.pt, source.eta, source.phi, strict=True):
            square = (leptons.eta - eta) ** 2 + kinematics.delta_phi(leptons.phi, phi) ** 2
            around += pt * (square < 0.72**2)
    return around < leptons.pt * np.where(np.abs(leptons.pdg) == ELECTRON, 0.12, 0.25)


def _measure_leptons(
    leptons: Objects, isolated: np.ndarray, dice: _Dice
) -> tuple[Objects, np.ndarray]:
    """The identified leptons, and the px + i py that all leptons mismeasure."""
    pt, eta, electron = leptons.pt, np.abs(leptons.eta), np.abs(leptons.pdg) == ELECTRON
    region = np.digitize(eta, [0.5, 1.5, 2.4, 2.5])
    # The factor is the electron's tighter isolation against its own photons and soft hadrons.
    electron_efficiency = 0.885 * np.where(
        pt > 100,
        np.take([0.94, 0.94, 0.765, 0.765, 0], region),
        np.take([0.90, 0.90, 0.705, 0.705, 0], region),
    )
    efficiency = np.where(electron, electron_efficiency, np.take([0.94, 0.94, 0.93, 0, 0], region))
    constant = np.take([0.01, 0.015, 0.025, 0.025, 0], region)
    resolution = np.where(electron, 0.02, np.hypot(constant, 0.01 * constant * pt))
    measured = pt * np.exp(resolution.clip(max=0.5) * dice.normal("lepton resolution"))
    dressed = measured * (1 - 0.3 * dice.uniform("photon emission") ** 50)
    found = (
        isolated & (dice.uniform("lepton efficiency") < efficiency) & (dressed > LEPTON_THRESHOLD)
    )
    error = ((measured - pt) * np.exp(1j * leptons.phi)).sum(axis=0)
    return replace(leptons, pt=dressed * found), error


def respond(
    leptons: Objects, partons: Objects, invisible: np.ndarray, numbers: np.ndarray, seed: int
) -> tuple[Objects, list[Objects], np.ndarray]:
    """The reconstructed leptons, groups of jets and missing px + i py of each event."""
    parton_dice = _Dice.of(numbers, len(partons.pt), seed)
    partons, gluons = _radiate(partons, parton_dice)
    jets, jet_error = _measure_jets(partons, parton_dice, "jet")
    extra_jets, extra_error = _measure_jets(gluons, parton_dice, "gluon")
    leptons, lepton_error = _measure_leptons(
        leptons, _isolated(leptons, [partons, gluons]), _Dice.of(numbers, len(leptons.pt), seed)
    )
    noise = 2.0 * _Dice.of(numbers, 2, seed).normal("soft activity")
    missing = invisible - jet_error - extra_error - lepton_error + noise[0] + 1j * noise[1]
    return leptons, [jets, extra_jets], missing
