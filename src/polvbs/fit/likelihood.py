"""pyhf's HistFactory likelihood with analytic derivatives, and its minimum.

A study makes thousands of fits, which pyhf itself is far too slow for. The
interpolations are pyhf's defaults, code 4 for rates and 4p for shapes. The parameters of finite
simulation, one a bin, are profiled in closed form.
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import kl_div

from polvbs.core.errors import InputError
from polvbs.fit.templates import Templates

GREATEST_STRENGTH, GREATEST_PULL = 1000.0, 5.0
_POWERS = np.arange(7)
_DERIVATIVES = np.array([_POWERS**0, _POWERS, _POWERS * (_POWERS - 1)])
_ENDS = [_DERIVATIVES[n] * end ** (_POWERS - n) for end in (1.0, -1.0) for n in range(3)]
_SPLINE = np.linalg.inv([_POWERS == 0, *_ENDS])
"""From the value at 0, and the value, slope and bend at ±1, to a polynomial's coefficients."""
_MODULUS = _SPLINE @ [0, 1, 1, 0, 1, -1, 0]
_PRECISION, _QUICK_STEPS, _MOST_STEPS = 1e-7, 12, 80


class Data(NamedTuple):
    """What is measured: the events, and where each constraint is centred."""

    counts: np.ndarray
    centres: np.ndarray
    """For each parameter; those of free ones are not used."""
    simulation: np.ndarray
    """For each bin's factor from finite simulation."""


class Link(NamedTuple):
    """Makes one parameter a constant plus a weighted sum of the others."""

    name: str
    constant: float
    weights: Mapping[str, float]


@dataclass(frozen=True)
class Minimum:
    """The outcome of one minimisation."""

    deviance: float
    """−2 ln of the likelihood over that of a perfect fit. It is infinite if a bin is negative."""
    parameters: np.ndarray
    converged: bool
    at_limit: tuple[str, ...]


class Prediction(NamedTuple):
    """The model at some parameters, before the factors from finite simulation."""

    yields: np.ndarray
    """(processes, bins)."""
    factors: np.ndarray
    """(processes, bins): the product of each template's strength and rates."""
    slopes: np.ndarray
    """(parameters, bins), of the total."""


class Likelihood:
    """Of the channels' observed events or, where they have none, of their Asimov data."""

    def __init__(self, channels: Sequence[Templates], least_strength: float = 0) -> None:
        self.channels = channels
        self.processes = list(dict.fromkeys(p for channel in channels for p in channel.yields))
        free = list(dict.fromkeys(name for c in channels for name in c.free.values()))
        pulled = list(dict.fromkeys(name for c in channels for name, _ in (*c.rates, *c.shifts)))
        if both := set(free) & set(pulled):
            raise InputError(f"'{min(both)}' names both a free rate and an uncertainty.")
        self.names = free + pulled
        self.index = {name: position for position, name in enumerate(self.names)}
        self.constrained = np.arange(len(self.names)) >= len(free)
        self.nominal = 1.0 - self.constrained
        self.lower = np.where(self.constrained, -GREATEST_PULL, least_strength)
        self.upper = np.where(self.constrained, GREATEST_PULL, GREATEST_STRENGTH)
        self._tabulate()
        total = self._yields.sum(axis=0)
        self._spread = np.concatenate([channel.variance() for channel in channels]) / total**2
        counts = [c.total() if c.observed is None else c.observed for c in channels]
        self.data = Data(np.concatenate(counts), self.nominal, np.ones_like(total))

    def _tabulate(self) -> None:
        """The channels side by side, with a row for each process, rate and shift."""
        sizes = [len(channel.total()) for channel in self.channels]
        row = {process: position for position, process in enumerate(self.processes)}
        shape = len(self.names), len(row)
        self._channel = np.repeat(np.arange(len(sizes)), sizes)
        self._yields = np.zeros((len(row), sum(sizes)))
        self._strengths = np.zeros((*shape, len(sizes)))
        logs, shifts = np.zeros((2, *shape, len(sizes))), np.zeros((2, *shape, sum(sizes)))
        for number, channel in enumerate(self.channels):
            bins = slice(sum(sizes[:number]), sum(sizes[: number + 1]))
            for process, values in channel.yields.items():
                self._yields[row[process], bins] = values
            for process, name in channel.free.items():
                self._strengths[self.index[name], row[process], number] = 1
            for (name, process), factors in channel.rates.items():
                logs[:, self.index[name], row[process], number] = np.log(factors)
            for (name, process), shift in channel.shifts.items():
                shifts[:, self.index[name], row[process], bins] = shift
        self._odd, self._even = (shifts[0] - shifts[1]) / 2, (shifts[0] + shifts[1]) / 2
        self._up, self._down = up, down = logs[0], -logs[1]
        ends = [log**n * np.exp(end * log) for end, log in ((1, up), (-1, down)) for n in range(3)]
        self._curves = np.einsum("ij,jnpc->nipc", _SPLINE, [np.ones_like(up), *ends])

    def with_data(self, data: Data) -> "Likelihood":
        """The same model for other measurements."""
        other = copy.copy(self)
        other.data = data
        return other

    def predict(self, parameters: np.ndarray) -> Prediction:
        """Each process's events in each bin."""
        pull = parameters * self.constrained
        inner = np.clip(pull, -1, 1)[:, None]
        powers, slopes = inner**_POWERS, _POWERS * inner ** np.maximum(_POWERS - 1, 0)
        # Beyond ±1 a rate goes on as an exponential, and a shift as a straight line.
        beyond = (pull - inner[:, 0])[:, None, None]
        rate, rate_slope = np.einsum("kni,nipc->knpc", [powers, slopes], self._curves)
        logarithmic = (rate_slope / rate)[:, :, self._channel]
        rates = (rate * np.exp(beyond * np.where(beyond > 0, self._up, self._down))).prod(axis=0)
        modulus = powers @ _MODULUS + np.abs(beyond[:, 0, 0])
        shaped = self._yields + np.einsum("n,npb->pb", pull, self._odd)
        shaped += np.einsum("n,npb->pb", modulus, self._even)
        strengths = 1 + np.einsum("n,npc->pc", parameters - 1, self._strengths)
        factors = (strengths * rates)[:, self._channel]
        yields = factors * shaped
        moved = self._odd + (slopes @ _MODULUS)[:, None, None] * self._even
        scaled = (self._strengths * rates)[:, :, self._channel]
        terms = logarithmic * yields + moved * factors + scaled * shaped
        return Prediction(yields, factors, terms.sum(axis=1))

    def simulation_factors(self, total: np.ndarray) -> np.ndarray:
        """The factor on each bin that fits best, where the model gives `total`."""
        half = (self.data.simulation - total * self._spread) / 2
        return half + np.sqrt(half**2 + self.data.counts * self._spread)

    def expected(self, parameters: np.ndarray) -> Data:
        """The Asimov data of a fit's parameters."""
        total = self.predict(parameters).yields.sum(axis=0)
        factors = self.simulation_factors(total)
        return Data(factors * total, parameters, factors)

    def evaluate(self, parameters: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The deviance, its gradient, and its Hessian as if the model were linear."""
        yields, _, slopes = self.predict(parameters)
        total, (counts, centres, simulation) = yields.sum(axis=0), self.data
        if total.min() <= 0:
            return np.inf, 0 * parameters, np.eye(len(parameters))
        gamma, pulls = self.simulation_factors(total), (parameters - centres) * self.constrained
        deviance = 2 * kl_div(counts, gamma * total).sum() + pulls @ pulls
        deviance += ((gamma - simulation) ** 2 / np.maximum(self._spread, 1e-15)).sum()
        given = self._spread * gamma / (2 * gamma + total * self._spread - simulation + 1e-12)
        bend = np.maximum(counts / total**2 - given, 0.1 / (total + self._spread * total**2))
        gradient = 2 * (slopes @ (gamma - counts / total) + pulls)
        return deviance, gradient, 2 * ((slopes * bend) @ slopes.T + np.diag(self.constrained))

    def hessian(self, parameters: np.ndarray) -> np.ndarray:
        """Of the deviance, from differences of the gradient."""
        here, step = self.evaluate(parameters)[1], 1e-7
        rows = [self.evaluate(parameters + step * unit)[1] - here for unit in np.eye(len(here))]
        return (np.array(rows) + np.transpose(rows)) / (2 * step)

    def covariance(self, minimum: Minimum) -> np.ndarray | None:
        """Of the parameters, or `None` if some mixture of them is not measured."""
        hessian = np.nan_to_num(self.hessian(minimum.parameters), posinf=0, neginf=0)
        scale = np.sqrt(np.abs(np.diag(hessian))) + 1e-30
        if np.linalg.eigvalsh(hessian / np.outer(scale, scale)).min() < 1e-6:
            return None
        return 2 * np.linalg.inv(hessian)

    def minimise(
        self,
        fixed: Mapping[str, float] | None = None,
        link: Link | None = None,
        start: np.ndarray | None = None,
    ) -> Minimum:
        """The best fit by Newton's method, over the parameters that are not fixed or linked."""
        held = dict(fixed or {}) | ({link.name: link.constant} if link else {})
        moving = np.array([name not in held for name in self.names], bool)
        base, basis = np.array([held.get(name, 0.0) for name in self.names]), np.eye(len(moving))
        if link:
            basis[self.index[link.name]] = [link.weights.get(name, 0) for name in self.names]
        basis, lower, upper = basis[:, moving], self.lower[moving], self.upper[moving]
        # Greater free rates can lift a bin that signed templates make negative.
        for guess in (self.nominal if start is None else start, self.nominal, 100 * self.nominal):
            point = guess[moving]
            deviance, gradient, hessian = self.evaluate(base + basis @ point)
            if np.isfinite(deviance):
                break
        converged = False
        for count in range(_MOST_STEPS):
            if count >= _QUICK_STEPS:
                hessian = self.hessian(base + basis @ point)
            if not np.isfinite(hessian).all():
                break
            slope = gradient @ basis
            step = _step(slope, basis.T @ hessian @ basis, point <= lower, point >= upper)
            if converged := -slope @ step < _PRECISION * (1 + deviance):
                break
            room = np.where(step > 0, upper, lower) - point
            length = np.divide(room, step, out=np.ones_like(step), where=step != 0).min(initial=1)
            for shrink in 0.5 ** np.arange(30):
                trial = np.clip(point + (1 + 1e-12) * shrink * length * step, lower, upper)
                found = self.evaluate(base + basis @ trial)
                if found[0] <= deviance + 0.1 * slope @ (trial - point) + 1e-12:
                    point, (deviance, gradient, hessian) = trial, found
                    break
            else:
                break
        stuck = np.array(self.names)[moving][np.minimum(point - lower, upper - point) < 1e-6]
        return Minimum(deviance, base + basis @ point, bool(converged), tuple(map(str, stuck)))


def _step(
    gradient: np.ndarray, hessian: np.ndarray, at_lower: np.ndarray, at_upper: np.ndarray
) -> np.ndarray:
    """Newton's step downhill, which leaves alone the parameters that would pass their limits."""
    held = (at_lower & (gradient > 0)) | (at_upper & (gradient < 0))
    while True:
        step, scale = np.zeros(len(held)), np.sqrt(np.abs(np.diag(hessian))[~held]) + 1e-12
        bends, axes = np.linalg.eigh(hessian[np.ix_(~held, ~held)] / np.outer(scale, scale))
        along = (gradient[~held] / scale) @ axes / np.maximum(np.abs(bends), 1e-10)
        step[~held] = -(axes @ along) / scale
        blocked = (at_lower & (step < 0)) | (at_upper & (step > 0))
        if not blocked.any():
            return step
        held |= blocked
