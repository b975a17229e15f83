"""The likelihood of the expected data, and its minimum with the LL strength tied down."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyhf
from iminuit import Minuit

from polvbs.fit.settings import Fit
from polvbs.fit.templates import POLARISED, Templates
from polvbs.fit.workspace import SHAPE_PREFIX, specification

_STEP = 1e-5
_IMPOSSIBLE = -1e12
"""The log-likelihood where signed templates make a bin negative: a wall, instead of NaN."""

Tie = Callable[[np.ndarray], np.ndarray | float]
"""The LL strength that is imposed, for each row of parameters."""


@dataclass(frozen=True)
class Minimum:
    """The outcome of one minimisation."""

    excess: float
    """−2 ln of the likelihood over its greatest value."""
    parameters: np.ndarray
    converged: bool
    accurate_covariance: bool
    at_limit: tuple[str, ...]


class Likelihood:
    """Of the Asimov data: the sum of all templates, which the nominal parameters fit exactly."""

    def __init__(self, templates: Templates, settings: Fit) -> None:
        if pyhf.tensorlib.name != "numpy" or pyhf.tensorlib.precision != "64b":
            pyhf.set_backend("numpy", precision="64b")
        self.templates, self.settings = templates, settings
        spec = specification(templates, settings)
        options = {"poi_name": "mu_LL", "validate": False}
        self._model = pyhf.Model(spec, **options)
        self._config = config = self._model.config
        self._nominal = np.array(config.suggested_init())
        # One call of a batched model gives all the differences that a gradient needs.
        self._batched = pyhf.Model(spec, batch_size=2 * config.npars, **options)
        self._nudges = _STEP * np.concatenate([np.eye(config.npars), -np.eye(config.npars)])
        self.data = templates.yields.sum(axis=0)
        self._observed = np.concatenate([self.data, config.auxdata])
        self._best = self._model.logpdf(self._nominal, self._observed)[0]

    def _excess(self, model: pyhf.Model, parameters: np.ndarray) -> np.ndarray:
        log_likelihood = model.logpdf(parameters, self._observed)
        return 2 * (self._best - np.fmax(log_likelihood, _IMPOSSIBLE))

    def others(self, parameters: np.ndarray) -> np.ndarray:
        """The yield of LT + TT at each row's strengths, in units of the predicted LL yield."""
        ll, *rest = self.templates.yields[: len(POLARISED)].sum(axis=1)
        total = np.zeros(len(parameters))
        for part, predicted in zip(POLARISED[1:], rest, strict=True):
            free = f"mu_{part}" in self._config.par_order
            strength = parameters[:, self._config.par_slice(f"mu_{part}").start] if free else 1
            total += strength * predicted / ll
        return total

    def scale_factors(self, parameters: np.ndarray) -> np.ndarray:
        """The factor (parts, bins) by which `parameters` multiply each template."""
        shapes = [name.startswith(SHAPE_PREFIX) for name in self._config.par_names]
        expected = self._model.main_model.expected_data(
            np.where(shapes, 0, parameters), return_by_sample=True
        )
        expected = expected[[self._config.samples.index(part) for part in self.templates.parts]]
        nominal = self.templates.yields
        return np.divide(expected, nominal, out=np.ones_like(nominal), where=nominal != 0)

    def expected(self, parameters: np.ndarray) -> np.ndarray:
        """The events in each bin."""
        return self._model.expected_actualdata(parameters)

    def minimise(self, tie: Tie | None = None) -> Minimum:
        """The best fit, over all parameters or with the LL strength set by `tie`."""
        config = self._config

        def tied(rows: np.ndarray) -> np.ndarray:
            rows = np.array(rows, ndmin=2)
            if tie:
                rows[:, config.poi_index] = tie(rows)
            return rows

        def excess(parameters: np.ndarray) -> float:
            return self._excess(self._model, tied(parameters)[0])[0]

        def gradient(parameters: np.ndarray) -> np.ndarray:
            up, down = np.split(self._excess(self._batched, tied(parameters + self._nudges)), 2)
            return (up - down) / (2 * _STEP)

        minuit = Minuit(excess, self._nominal, grad=gradient, name=config.par_names)
        minuit.limits = config.suggested_bounds()
        minuit.fixed = config.suggested_fixed()
        minuit.fixed[config.poi_index] = tie is not None
        if not minuit.nfit:
            return Minimum(max(excess(self._nominal), 0), tied(self._nominal)[0], True, True, ())
        minuit.errors, minuit.tol, minuit.strategy = 0.05, 1e-3, 0 if tie else 1
        minuit.migrad()
        if tie is None:
            minuit.hesse()
        found = minuit.fmin
        assert found is not None
        at_limit = tuple(
            p.name
            for p in minuit.params
            if not p.is_fixed and min(p.value - p.lower_limit, p.upper_limit - p.value) < 1e-3
        )
        parameters = tied(np.array(minuit.values))[0]
        return Minimum(
            max(found.fval, 0), parameters, found.is_valid, found.has_accurate_covar, at_limit
        )
