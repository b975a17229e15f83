"""Time the fast response beside Pythia and Delphes, on one core.

python benchmarks/detector.py
"""

import resource
import tempfile
import time
from pathlib import Path

import polvbs
from polvbs.core.chunks import Threads
from polvbs.detector.chain import run_chain

if __name__ == "__main__":
    events = polvbs.generate_events(polvbs.Generation(events=200_000), all_frames=False)
    for card in ("cms", "atlas"):
        detector = polvbs.Detector(response=f"fast_{card}")
        polvbs.simulate(events[:10], detector)  # loads the kernels and the response
        start = time.process_time()
        for seed in range(5):
            polvbs.simulate(events, detector, seed)
        fast = 5 * len(events) / (time.process_time() - start)

        # Only the programs' own time counts, without writing and reading their files.
        start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        with tempfile.TemporaryDirectory() as store:
            chain = polvbs.Chain(card=card)
            (real,) = run_chain([events[:10_000]], chain, 1, store=Path(store), mapper=Threads(1))
        slow = len(real) / (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start)
        print(
            f"{card}: fast {fast:,.0f} and real {slow:,.0f} a CPU second; ratio {fast / slow:,.0f}"
        )
