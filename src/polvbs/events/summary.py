"""Running totals of a stream of events: cross section, effective count and fractions."""

from collections import defaultdict
from typing import Any

import numpy as np

from polvbs.events.table import Events, Sample


class Summary:
    def __init__(self) -> None:
        self._events, self._sample = 0, Sample(format="none")
        # For the weight w and each part x of it: Σx, Σx² and Σxw.
        self._sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(3))

    def add(self, events: Events) -> Events:
        """Count a chunk and hand it on."""
        self._events, self._sample = self._events + len(events), events.sample
        weight = events.column("weight")
        for name in ("weight", *(f"w_{part}" for part in events.parts)):
            x = events.column(name)
            self._sums[name] += x.sum(), np.square(x).sum(), (x * weight).sum()
        return events

    def as_dict(self) -> dict[str, Any]:
        """The totals, ready for JSON. Each fraction is of the whole weight."""
        total, squares, _ = map(float, self._sums["weight"])
        fractions, errors = {}, {}
        for name, (part, own, mixed) in self._sums.items():
            if name != "weight" and total:
                share = fractions[name[2:]] = float(part / total)
                spread = max(own - 2 * share * mixed + share * share * squares, 0)
                errors[name[2:]] = float(np.sqrt(spread) / abs(total))
        return {
            "events": self._events,
            "effective_events": total * total / squares if squares else 0.0,
            "cross_section_fb": self._sample.cross_section_fb,
            "error_fb": self._sample.error_fb,
            "frame": self._sample.frame,
            "fractions": fractions,
            "fraction_errors": errors,
            "notes": list(self._sample.notes),
        }
