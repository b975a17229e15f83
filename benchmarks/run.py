"""Time every command and public function on 100 events and on a million, beside its peer.

    python benchmarks/run.py [--events N] [NAME ...]

It prints the tables of docs/performance.md, in about 20 minutes. It needs Linux, the extra `test`,
DelphesPythia8, 8 GB of memory and as much temporary space. With names, it times only those.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from operator import attrgetter
from pathlib import Path

from features import COMMANDS, FUNCTIONS, Feature
from inputs import Inputs
from peers import seconds

import polvbs

# The kernel's own count of a child's memory starts from its parent's, so the child reports it.
_LAUNCHER = (
    "import atexit, polvbs.cli;"
    "atexit.register(lambda: print(open('/proc/self/status').read()));"
    "polvbs.cli.main()"
)


def _gigabytes(status: str, key: str) -> float:
    return int(re.findall(rf"{key}:\s*(\d+) kB", status)[-1]) * 1024 / 1e9


def command(feature: Feature, inputs: Inputs) -> tuple[float, float]:
    """Seconds, with starting Python, and the peak memory in GB."""
    words = [*feature.name.split(), *map(str, feature.arguments(inputs))]
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", _LAUNCHER, *words], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"polvbs {' '.join(words)} failed:\n{done.stderr}")
    return time.perf_counter() - start, _gigabytes(done.stdout, "VmHWM")


def function(feature: Feature, inputs: Inputs) -> tuple[float, float]:
    """Seconds, and how far the memory rose in GB."""
    arguments, status = feature.arguments(inputs), Path("/proc/self/status")
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _gigabytes(status.read_text(), "VmRSS")
    taken = seconds(lambda: attrgetter(feature.name)(polvbs)(*arguments))
    return taken, max(0, _gigabytes(status.read_text(), "VmHWM") - before)


def _time(taken: float) -> str:
    value, unit = (taken, "s") if taken >= 0.1 else (1000 * taken, "ms")
    return f"{value:.0f} {unit}" if value >= 10 else f"{value:.2g} {unit}"


def cells(feature: Feature, measure: Callable, small: Inputs, large: Inputs) -> Iterator[str]:
    """One row of a table."""
    yield f"`{feature.name}`" + (f", {feature.detail}" if feature.detail else "")
    if not feature.long:
        measure(feature, small)  # compiles
    taken, memory = measure(feature, small)
    yield _time(taken)
    if feature.scales:
        taken, memory = measure(feature, large)
    yield from (_time(taken) if feature.scales else "", f"{memory:.1f} GB")
    if feature.peer:
        ratio = feature.peer[1](large) / taken
        yield f"{ratio:,.{0 if ratio >= 10 else 1 if ratio >= 1 else 2}f} × {feature.peer[0]}"
    elif measure is function:
        yield ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="commands and functions")
    parser.add_argument("--events", type=int, default=1_000_000, help="of the large inputs")
    options = parser.parse_args()
    sizes = f"100 events | {options.events:,}"
    tables = (
        (f"Command | {sizes} | Peak memory", COMMANDS, command),
        (f"Function | {sizes} | Added memory | Speed", FUNCTIONS, function),
    )
    with tempfile.TemporaryDirectory() as name:
        small, large = (
            Inputs(count, Path(tempfile.mkdtemp(dir=name)), Path(name))
            for count in (100, options.events)
        )
        for heading, features, measure in tables:
            print(f"\n| {heading} |\n{'|---' * (heading.count('|') + 1)}|")
            for feature in features:
                if feature.name in options.names or not (options.names or feature.long):
                    row = " | ".join(cells(feature, measure, small, large))
                    print(f"| {row} |".replace("|  ", "| "), flush=True)
                    shutil.rmtree(large.out().parent, ignore_errors=True)


if __name__ == "__main__":
    main()
