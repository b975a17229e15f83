"""Templates and uncertainties as a HistFactory model in pyhf's JSON form."""

from typing import Any

from polvbs.fit.settings import Fit
from polvbs.fit.templates import Templates

_GREATEST_STRENGTH = 1000.0
SHAPE_PREFIX = "variation_"


def _modifier(name: str, kind: str, data: Any = None) -> dict[str, Any]:
    return {"name": name, "type": kind, "data": data}


def _rate(name: str, size: float) -> list[dict[str, Any]]:
    """A log-normal uncertainty, if it is not zero."""
    return [_modifier(name, "normsys", {"hi": 1 + size, "lo": 1 / (1 + size)})] if size else []


def _modifiers(templates: Templates, row: int, settings: Fit) -> list[dict[str, Any]]:
    part, others = templates.parts[row], settings.lt_tt_uncertainty
    modifiers = _rate("luminosity", settings.luminosity_uncertainty)
    if part == "LL":
        modifiers += [_modifier("mu_LL", "normfactor"), *_rate("rate_LL", settings.ll_uncertainty)]
    elif part in ("LT", "TT"):
        free = [_modifier(f"mu_{part}", "normfactor")]
        modifiers += free if others == "free" else _rate("rate_LT_TT", others)
    for name, (up, down) in templates.variations.items():
        sides = {"hi_data": up[row].tolist(), "lo_data": down[row].tolist()}
        modifiers.append(_modifier(SHAPE_PREFIX + name, "histosys", sides))
    if settings.simulation_uncertainty:
        # pyhf adds the samples' errors in quadrature, which is too little for parts that share
        # events. So the first sample carries the error of the whole bin, covariances included.
        error = templates.error * (row == 0)
        modifiers.append(_modifier("simulation", "staterror", error.tolist()))
    return modifiers


def specification(templates: Templates, settings: Fit) -> dict[str, Any]:
    """The model. Strengths `mu_*` are free; parts other than LL, LT and TT have none."""
    samples: list[dict[str, Any]] = [
        {"name": part, "data": yields.tolist(), "modifiers": _modifiers(templates, row, settings)}
        for row, (part, yields) in enumerate(zip(templates.parts, templates.yields, strict=True))
    ]
    strengths = [
        {"name": modifier["name"], "bounds": [[0.0, _GREATEST_STRENGTH]]}
        for sample in samples
        for modifier in sample["modifiers"]
        if modifier["type"] == "normfactor"
    ]
    return {"channels": [{"name": "signal_region", "samples": samples}], "parameters": strengths}
