"""CPU time of `polvbs.maos`, with momenta, beside the `mt2` package's for the value alone.

Usage: python benchmarks/mt2_speed.py [EVENTS]
"""

import sys
import time
from collections.abc import Callable

import numpy as np
import vector
from mt2 import mt2

import polvbs


def fastest(work: Callable[[], object], count: int) -> float:
    """Nanoseconds of CPU an event, in the best of five runs."""
    times = []
    for _ in range(5):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1e9 * min(times) / count


def main(count: int) -> None:
    random = np.random.default_rng(1)
    a, b, met = (
        vector.array({axis: random.normal(0, 80, count) for axis in ("px", "py", "pz")})
        for _ in range(3)
    )
    polar = [vector.array({"pt": p.pt, "phi": p.phi}) for p in (a, b, met)]

    def peer() -> np.ndarray:
        return mt2(0, a.px, a.py, 0, b.px, b.py, met.px, met.py, 0, 0)

    difference = np.abs(polvbs.maos(a, b, met).mt2 - peer()).max()
    theirs = fastest(peer, count)
    print(f"{count:,} events; the values differ by at most {difference:.3f} GeV")
    print(f"mt2, value alone:          {theirs:7.0f} ns an event")
    for name, given in (("px and py", (a, b, met)), ("pT and φ", polar)):
        ours = fastest(lambda given=given: polvbs.maos(*given), count)
        print(f"polvbs.maos from {name + ':':<10}{ours:7.0f} ns, {theirs / ours:.1f} times as fast")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
