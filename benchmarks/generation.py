"""Time the generator: each process on one core, then the gain from a second thread.

    python benchmarks/generation.py

Rates are effective events, (Σw)²/Σw², for each second after the warm-up, with every polarisation
weight in every frame. Nothing is written to disk.
"""

import time
from collections.abc import Callable
from typing import Any

import polvbs
from polvbs.core.chunks import Threads
from polvbs.events.summary import Summary

PROCESSES = {
    "same-sign WW, projected": {"events": 1_000_000},
    "same-sign WW, resonant": {"events": 1_000_000, "amplitude": "resonant"},
    "same-sign WW, full": {"events": 1_000_000, "amplitude": "full"},
    "same-sign WW, QCD-induced": {"events": 200_000, "amplitude": "full", "order": "qcd"},
    "semi-leptonic same-sign WW": {"events": 500_000, "process": "semileptonic_ssww"},
    "semi-leptonic, full": {"events": 200_000, "process": "semileptonic", "amplitude": "full"},
    "WZ, full": {"events": 500_000, "process": "wz"},
    "WZ, QCD-induced": {"events": 200_000, "process": "wz", "order": "qcd"},
}


def effective_rate(
    settings: polvbs.Generation, threads: int = 1, clock: Callable[[], float] = time.process_time
) -> tuple[float, float, dict[str, Any]]:
    """Effective events a second after the warm-up, the warm-up's seconds, and the summary."""
    polvbs.generate_events(settings.model_copy(update={"events": 100}))  # loads the kernels
    marks, summary = [clock()], Summary()

    def progress(stage: str, done: float) -> None:
        if stage == "Adapting the sampler" and done == 1:
            marks.append(clock())

    for chunk in polvbs.generate_chunks(settings, mapper=Threads(threads), progress=progress):
        summary.add(chunk)
    totals = summary.as_dict()
    return totals["effective_events"] / (clock() - marks[1]), marks[1] - marks[0], totals


if __name__ == "__main__":
    for name, values in PROCESSES.items():
        rate, warm_up, totals = effective_rate(polvbs.Generation(**values))
        share = totals["effective_events"] / totals["events"]
        print(f"{name:28} {rate:8,.0f} a second; warm-up {warm_up:4.1f} s; {share:.0%} effective")
    settings = polvbs.Generation(events=1_000_000)
    one, two = (effective_rate(settings, count, time.perf_counter)[0] for count in (1, 2))
    print(f"two threads over one: {two / one:.2f}")
