"""Time reading and writing beside pylhe, pyhepmc, uproot and pyarrow.

    python benchmarks/reading.py SAMPLE.lhe.gz [--hepmc FILE] [--gigabytes 5]

The LHE sample is repeated to make large files, and the NanoAOD is made of random numbers. Each
time is the best of three, after one run that compiles and fills the disk cache.
"""

import argparse
import gzip
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow.parquet as pq
import uproot

from polvbs.io.reading import read
from polvbs.io.writing import write


def best(work: Callable[[], object], runs: int = 3) -> float:
    times = []
    for _ in range(1 + runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def repeated(sample: Path, path: Path, size: float) -> Path:
    """An LHE file of at least `size` bytes, with the sample's events over and over."""
    text = gzip.decompress(sample.read_bytes())
    start, end = text.index(b"<event"), text.rindex(b"</LesHouchesEvents>")
    with path.open("wb") as file:
        file.write(text[:start])
        while file.tell() < size:
            file.write(text[start:end])
        file.write(text[end:])
    return path


def lhe(sample: Path, folder: Path) -> None:
    import pylhe

    small = repeated(sample, folder / "small.lhe", 1e5)
    plain = repeated(sample, folder / "large.lhe", 4e8)
    zipped = folder / "large.lhe.gz"
    zipped.write_bytes(sample.read_bytes() * (len(read(plain)) // len(read(sample))))
    for name, ours, theirs in (("LHE", plain, small), ("LHE, gzipped", zipped, sample)):
        rate = len(read(ours)) / best(lambda path=ours: read(path))
        peer = len(read(theirs)) / best(
            lambda path=theirs: pylhe.to_awkward(pylhe.LHEFile.fromfile(path)), runs=1
        )
        print(f"{name}: {rate:,.0f} events/s, {rate / peer:.0f} times pylhe's {peer:,.0f}")
    events = read(plain)
    for suffix in (".parquet", ".root", ".csv", ".lhe", ".lhe.gz"):
        path = folder / f"written{suffix}"
        rate = len(events) / best(lambda path=path: write(events, path), runs=1)
        back = len(events) / best(lambda path=path: read(path), runs=1)
        print(f"Event table as {suffix}: writes {rate:,.0f}, reads {back:,.0f} events/s")
    compare("Event table", folder / "written.root", folder / "written.parquet", None)


def compare(name: str, root: Path, parquet: Path, columns: list[str] | None) -> None:
    def bare_root() -> None:
        with uproot.open(root) as file:
            file["Events"].arrays(columns)

    pairs = {
        "uproot": (root, bare_root),
        "pyarrow": (parquet, lambda: pq.read_table(parquet, columns=columns)),
    }
    for library, (path, bare) in pairs.items():
        ours, theirs = best(lambda path=path: read(path)), best(bare)
        print(f"{name}, {path.suffix}: {ours:.3f} s, {ours / theirs:.2f} times bare {library}")


def nanoaod(folder: Path, count: int = 1_000_000) -> None:
    rng = np.random.default_rng(1)
    flat = {"run": np.ones(count, np.uint32), "event": np.arange(count)}
    flat |= {"luminosityBlock": np.arange(count, dtype=np.uint32) // 1000}
    flat |= {n: rng.uniform(1, 3, count).astype("f4") for n in ("genWeight", "MET_pt", "MET_phi")}
    groups = {}
    for name, mean in (("Electron", 1.0), ("Muon", 1.0), ("Jet", 6.0)):
        counts = rng.poisson(mean, count)
        size = counts.sum()
        fields = {"pt": 15 + rng.exponential(40, size), "mass": rng.uniform(0, 9, size)}
        fields |= {"eta": rng.normal(0, 2, size), "phi": rng.uniform(-3, 3, size)}
        fields = {key: values.astype("f4") for key, values in fields.items()}
        if name != "Jet":
            fields["pdgId"] = rng.choice([-1, 1], size).astype("i4") * (11 + 2 * (name == "Muon"))
        objects = ak.unflatten(ak.zip(fields), counts)
        groups[name] = ak.to_packed(objects[ak.argsort(objects.pt, ascending=False)])
    columns = flat | {
        f"{n}_{key}": group[key] for n, group in groups.items() for key in group.fields
    }
    table = ak.zip(flat | groups, depth_limit=1)
    with uproot.recreate(folder / "nano.root") as file:
        tree = file.mktree("Events", {name: table[name].type.content for name in table.fields})
        for start in range(0, count, 20_000):
            tree.extend({name: table[name][start : start + 20_000] for name in table.fields})
    array = ak.zip(columns, depth_limit=1)
    ak.to_parquet(array, folder / "nano.parquet", extensionarray=False, row_group_size=100_000)
    compare("NanoAOD", folder / "nano.root", folder / "nano.parquet", list(columns))


def hepmc(sample: Path, folder: Path) -> None:
    import pyhepmc

    text, path = sample.read_bytes(), folder / "large.hepmc"
    start, end = text.index(b"\nE ") + 1, text.rindex(b"\nE ") + 1
    path.write_bytes(text[:start] + text[start:end] * (10**8 // len(text)) + text[end:])

    def bare() -> None:
        with pyhepmc.open(path) as file:
            for _ in file:
                pass

    ours, megabytes = best(lambda: read(path)), path.stat().st_size / 1e6
    print(f"HepMC: {megabytes / ours:.0f} MB/s, {best(bare) / ours:.1f} times pyhepmc (no jets)")


def conversion(sample: Path, folder: Path, gigabytes: float) -> None:
    """The peak memory of `polvbs convert`, as the command's own process reports it on Linux."""
    path = repeated(sample, folder / "huge.lhe", gigabytes * 1e9)
    program = (
        "import atexit, polvbs.cli;"
        "atexit.register(lambda: print(*(x for x in open('/proc/self/status') if 'VmHWM' in x)));"
        "polvbs.cli.main()"
    )
    for suffix in (".parquet", ".root"):
        start, out = time.perf_counter(), folder / f"huge{suffix}"
        subprocess.run([sys.executable, "-c", program, "convert", path, "--out", out], check=True)
        print(f"{gigabytes:g} GB to {suffix}: {time.perf_counter() - start:.1f} s")
        out.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample", type=Path, help="a gzipped LHE file")
    parser.add_argument(
        "--hepmc", type=Path, help="a HepMC file of several events, to time as well"
    )
    parser.add_argument("--gigabytes", type=float, help="only convert a file of this size")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if options.gigabytes:
            conversion(options.sample, Path(name), options.gigabytes)
        else:
            lhe(options.sample, Path(name))
            nanoaod(Path(name))
            if options.hepmc:
                hepmc(options.hepmc, Path(name))
