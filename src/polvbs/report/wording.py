"""Names and numbers as people read them, in the page and on the terminal alike."""

from polvbs.fit.inference import Interval, Measurement
from polvbs.report.results import Results

METHODS = {"tagger": "Tagger", "leading_lepton_pt": "Leading lepton pT", "delta_phi_jj": "Δφjj"}
FRAMES = {"ww": "WW frame", "partonic": "partonic frame", "lab": "lab frame"}
PARTS = {"interference": "Interference", "nonresonant": "Non-resonant", "untreated": "Untreated"}


def conditions(results: Results) -> str:
    """The frame, luminosity and energy."""
    energy = f" at {results.energy / 1000:g} TeV" if results.energy else ""
    return f"{FRAMES[results.frame]}, {results.luminosity:g}/fb{energy}"


def significance(found: Measurement) -> str:
    """With its error from the size of the simulation."""
    return f"{found.significance:.2f} ± {found.significance_error:.2f}"


def ends(interval: Interval, unit: float = 1) -> str:
    """The interval's ends, in multiples of `unit`."""
    upper = "no limit" if interval.upper is None else f"{interval.upper / unit:.2f}"
    return f"{interval.lower / unit:.2f} to {upper}"


def summary(results: Results) -> str:
    """The result as a few lines of text."""
    lines = [
        f"Expected for LL, signal only ({conditions(results)}):",
        f"  {'Method':<19}{'AUC':<7}{'Significance':<15}LL fraction in % (68% interval)",
    ]
    warnings = []
    for method, found in results.measurements.items():
        lines.append(
            f"  {METHODS[method]:<19}{results.auc[method]:<7.3f}{significance(found):<15}"
            f"{100 * found.fraction.value:.2f} ({ends(found.fraction, 0.01)})"
        )
        warnings += [f"Warning, {METHODS[method]}: {text}" for text in found.quality.warnings]
    return "\n".join([*lines, *warnings, *(f"Note: {note}" for note in results.notes)])
