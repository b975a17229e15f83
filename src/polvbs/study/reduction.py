"""From a table of events to the little that the analysis keeps of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from polvbs.core.errors import InputError
from polvbs.detector.response import detect
from polvbs.events.observables import Candidates
from polvbs.events.selection import select
from polvbs.events.table import PARTS, Events
from polvbs.learn.settings import Recipe

Weights = Mapping[str, np.ndarray]
"""Each part's cross section in fb, for each event."""

_MOST_UNTREATED = 0.01


@dataclass(frozen=True)
class Reduced:
    """Selected events, and the count and the parts' cross sections after each cut."""

    candidates: Candidates
    numbers: np.ndarray
    weights: Weights
    cuts: tuple[str, ...]
    counts: np.ndarray
    cross_sections: Mapping[str, np.ndarray]


def part_weights(events: Events) -> Weights:
    """Soft labels from the parts of the weight, or the hard label of a polarised sample."""
    if events.sample.is_data:
        return {}
    if events.sample.polarisation:
        return {events.sample.polarisation: events.weights_fb()}
    return {part: events.weights_fb(f"w_{part}") for part in events.parts}


def join_weights(pieces: Sequence[Weights]) -> Weights:
    """The events of all pieces in order, with zeros for a part that a piece does not have."""
    nothing = [np.zeros(len(next(iter(piece.values()), ()))) for piece in pieces]
    return {
        part: np.concatenate([p.get(part, zero) for p, zero in zip(pieces, nothing, strict=True)])
        for part in PARTS
        if any(part in piece for piece in pieces)
    }


def check_treated(weights: Weights) -> None:
    """Stop if too much of the selected yield could not be split into polarisations."""
    if "untreated" in weights:
        share = abs(weights["untreated"].sum() / (sum(w.sum() for w in weights.values()) or 1))
        if share > _MOST_UNTREATED:
            raise InputError(
                f"{share:.1%} of the selected yield is in events that cannot be split into "
                f"polarisations, such as those with an extra parton; the limit is "
                f"{_MOST_UNTREATED:.0%}. Use a leading-order sample, or polarised samples."
            )


def reduce(events: Events, recipe: Recipe) -> Reduced:
    """Apply the detector and the selection."""
    selected = select(detect(events, recipe.detector, recipe.seed), recipe.selection)
    weights, masks = part_weights(events), np.array(list(selected.steps.values()))
    return Reduced(
        candidates=selected.candidates,
        numbers=events.column("number")[selected.passed],
        weights={part: values[selected.passed] for part, values in weights.items()},
        cuts=tuple(selected.steps),
        counts=masks.sum(axis=1),
        cross_sections={part: (masks * values).sum(axis=1) for part, values in weights.items()},
    )


def join(pieces: Sequence[Reduced]) -> Reduced:
    """Chunks or samples as one."""
    weights = join_weights([piece.weights for piece in pieces])
    return Reduced(
        candidates=Candidates.join([piece.candidates for piece in pieces]),
        numbers=np.concatenate([piece.numbers for piece in pieces]),
        weights=weights,
        cuts=pieces[0].cuts,
        counts=np.sum([piece.counts for piece in pieces], axis=0),
        cross_sections={
            part: np.sum([p.cross_sections[part] for p in pieces if part in p.weights], axis=0)
            for part in weights
        },
    )
