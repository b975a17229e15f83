"""From templates to the expected significance, strength and fraction of LL."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.optimize import brentq

from polvbs.core.errors import InputError
from polvbs.core.settings import Settings
from polvbs.fit.likelihood import Likelihood, Minimum, Tie
from polvbs.fit.settings import Fit
from polvbs.fit.templates import POLARISED, Templates

FEWEST_EXPECTED = 3.0
"""Events that a bin must expect without LL, for the asymptotic formulae to hold."""
_NOTABLE_NOISE = 0.2
_LUMINOSITY_FACTORS = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0, 1.5, 2.0)
_GREATEST_STRENGTH, _GREATEST_FRACTION = 100.0, 0.999


class Interval(Settings):
    """A value with its 68% profile-likelihood interval. `upper` is `None` if it has no end."""

    value: float
    lower: float
    upper: float | None


class Quality(Settings):
    """Whether the fits behind a measurement can be trusted."""

    converged: bool
    accurate_covariance: bool
    """Of the free fit. If not, the templates can hardly be told apart."""
    at_limit: tuple[str, ...]
    """The parameters that end at a limit in the fit without LL."""
    warnings: tuple[str, ...]
    """All that is amiss, in words."""


class Measurement(Settings):
    """What the expected data say about LL."""

    significance: float
    significance_error: float
    """Its standard error from the finite number of simulated events."""
    fraction: Interval
    """LL / (LL + LT + TT) among the selected events."""
    strength: Interval
    """LL over its prediction."""
    quality: Quality
    luminosities: tuple[float, ...]
    significances: tuple[float, ...]
    """At each of `luminosities`, with the same bins and simulated events."""
    boundaries: tuple[float, ...]
    templates: dict[str, tuple[float, ...]]
    """Each part's expected events in each bin."""
    simulation_error: tuple[float, ...]
    """Of each bin's total."""
    fit_without_ll: tuple[float, ...]
    """Each bin's total in the best fit that has no LL."""


def check_yield(part: str, total: float) -> None:
    """Refuse a polarisation that has nothing to fit."""
    if total <= 0:
        raise InputError(f"The selected {part} yield is {total:.3g}; the fit needs it positive.")


def _check(templates: Templates) -> None:
    for part, total in zip(POLARISED, templates.yields.sum(axis=1), strict=False):
        check_yield(part, total)
    edges = [-np.inf, *templates.boundaries, np.inf]
    without_ll = templates.yields[1:].sum(axis=0)
    for index, least in enumerate(np.minimum(without_ll, without_ll + templates.yields[0])):
        if least <= 0:
            raise InputError(
                f"The bin from {edges[index]:g} to {edges[index + 1]:g} expects {least:.3g} events "
                "with or without LL, and the fit needs more than 0. Remove one of its boundaries."
            )


def _without_ll(likelihood: Likelihood) -> Minimum:
    return likelihood.minimise(lambda _: 0.0)


def _significance_error(likelihood: Likelihood, null: Minimum) -> float:
    """By the delta method. At a minimum, q = Z² feels a template only through data and model."""
    ratio = likelihood.data / likelihood.expected(null.parameters)
    slope = 2 * np.log(ratio) + 2 * (1 - ratio) * likelihood.scale_factors(null.parameters)
    variance = np.einsum("ib,ijb,jb", slope, likelihood.templates.covariance, slope)
    return float(np.sqrt(max(variance, 0) / (4 * null.excess))) if null.excess else 0.0


def _noise_share(likelihood: Likelihood, null: Minimum) -> float:
    templates, settings = likelihood.templates, likelihood.settings
    unexplained = 1 - likelihood.scale_factors(null.parameters)
    noise = np.einsum("ib,ijb,jb->b", unexplained, templates.covariance, unexplained)
    variance = likelihood.data + settings.simulation_uncertainty * templates.error**2
    absorbed = 2 if settings.lt_tt_uncertainty == "free" else 0
    spurious = np.mean(noise / variance) * max(len(noise) - absorbed, 0)
    return float(spurious / max(null.excess, 1e-9))


def noise_share(templates: Templates, settings: Fit) -> float:
    """The share of the squared significance that the templates' own fluctuations would give."""
    _check(templates)
    likelihood = Likelihood(templates, settings)
    return _noise_share(likelihood, _without_ll(likelihood))


def _interval(excess: Callable[[float], float], value: float, greatest: float) -> Interval:
    """Where `excess`, which is 0 at `value`, reaches 1 between 0 and `greatest`."""

    @cache
    def beyond(point: float) -> float:
        return np.sqrt(excess(point)) - 1 if point != value else -1

    def crossing(low: float, high: float) -> float:
        return brentq(beyond, low, high, xtol=2e-4 * value)

    lower = crossing(0, value) if beyond(0) > 0 else 0.0
    inner, reach = value, 1.5 * (value - lower)
    while beyond(outer := min(value + reach, greatest)) < 0:
        if outer == greatest:
            return Interval(value=value, lower=lower, upper=None)
        inner, reach = outer, 3 * reach
    return Interval(value=value, lower=lower, upper=crossing(inner, outer))


def _quality(
    likelihood: Likelihood, free: Minimum, null: Minimum, fits: list[Minimum], fraction: Interval
) -> Quality:
    converged = all(fit.converged for fit in (free, null, *fits))
    problems = {
        "A fit did not converge; do not rely on this result.": not converged,
        "The templates are too alike for an accurate covariance; use more bins or events, or "
        "constrain LT and TT.": not free.accurate_covariance,
        f"The fit without LL ends at a limit of {', '.join(null.at_limit)}, where the asymptotic "
        "significance is only approximate.": null.at_limit,
        "The interval reaches LL = 0.": fraction.lower == 0,
        "The interval has no upper end.": fraction.upper is None,
        f"A bin expects under {FEWEST_EXPECTED:g} events without LL, too few for the asymptotic "
        "formulae.": likelihood.templates.yields[1:].sum(axis=0).min() < FEWEST_EXPECTED,
        "The significance is unreliable: much of it may be fluctuations of the simulation. Use "
        "more events or fewer bins.": _noise_share(likelihood, null) > _NOTABLE_NOISE,
    }
    return Quality(
        converged=converged,
        accurate_covariance=free.accurate_covariance,
        at_limit=null.at_limit,
        warnings=tuple(text for text, present in problems.items() if present),
    )


def measure(templates: Templates, settings: Fit) -> Measurement:
    """Fit the expected data. `templates` are for `settings.luminosity`."""
    _check(templates)
    likelihood = Likelihood(templates, settings)
    free, null = likelihood.minimise(), _without_ll(likelihood)
    fits: list[Minimum] = []

    def profile(tie: Tie) -> float:
        fits.append(likelihood.minimise(tie))
        return fits[-1].excess

    totals = templates.yields[: len(POLARISED)].sum(axis=1)
    strength = _interval(lambda mu: profile(lambda _: mu), 1.0, _GREATEST_STRENGTH)
    fraction = _interval(
        lambda f: profile(lambda rows: f / (1 - f) * likelihood.others(rows)),
        totals[0] / totals.sum(),
        _GREATEST_FRACTION,
    )
    scan = [_without_ll(Likelihood(templates.scaled(f), settings)) for f in _LUMINOSITY_FACTORS]
    return Measurement(
        significance=np.sqrt(null.excess),
        significance_error=_significance_error(likelihood, null),
        fraction=fraction,
        strength=strength,
        quality=_quality(likelihood, free, null, fits + scan, fraction),
        luminosities=tuple(settings.luminosity * factor for factor in _LUMINOSITY_FACTORS),
        significances=tuple(np.sqrt(fit.excess) for fit in scan),
        boundaries=tuple(templates.boundaries),
        templates=dict(zip(templates.parts, map(tuple, templates.yields), strict=True)),
        simulation_error=tuple(templates.error),
        fit_without_ll=tuple(likelihood.expected(null.parameters)),
    )
