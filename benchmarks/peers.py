"""Other programs on the same inputs. Each gives the seconds that it takes for all events."""

import json
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import pyarrow.parquet as pq
import uproot
from inputs import Inputs

import polvbs
from polvbs.detector.chain import run_chain
from polvbs.learn.export import onnx_inputs

_FEW = 10_000
"""Events that a slow peer gets. Its time is scaled up from them."""


def seconds(work: Callable[[], object]) -> float:
    """By the clock: the best of five runs, or of those that start within ten seconds.

    One run can be several times slower where it is the first to touch its memory.
    """
    times: list[float] = []
    while len(times) < 5 and sum(times) < 10:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def pylhe(inputs: Inputs, suffix: str) -> float:
    import pylhe

    polvbs.write(few := inputs.hard[:_FEW], path := inputs.out(suffix))
    return seconds(lambda: pylhe.to_awkward(pylhe.LHEFile.fromfile(path))) * inputs.count / len(few)


def bare_uproot(path: Path) -> float:
    def read() -> None:
        with uproot.open(path) as file:
            file["Events"].arrays()

    return seconds(read)


def bare_pyarrow(path: Path) -> float:
    return seconds(lambda: pq.read_table(path))


def delphes(inputs: Inputs) -> float:
    def run() -> None:
        with tempfile.TemporaryDirectory() as store:
            list(run_chain([few], polvbs.Chain(card="atlas"), 1, store=Path(store)))

    few = inputs.hard[:_FEW]
    return seconds(run) * inputs.count / len(few)


def mt2(inputs: Inputs) -> float:
    from mt2 import mt2

    a, b, met = inputs.vectors
    return seconds(lambda: mt2(0, a.px, a.py, 0, b.px, b.py, met.px, met.py, 0, 0))


def onnxruntime(inputs: Inputs) -> float:
    import onnxruntime

    polvbs.export_onnx(tagger := polvbs.load_tagger(inputs.tagger), path := inputs.out(".onnx"))
    session, given = onnxruntime.InferenceSession(path), onnx_inputs(tagger, *inputs.candidates)
    blocks = [slice(at, at + 4096) for at in range(0, inputs.count, 4096)]
    return seconds(lambda: [session.run(None, {n: v[b] for n, v in given.items()}) for b in blocks])


def pyhf(inputs: Inputs) -> float:
    with warnings.catch_warnings(action="ignore"):
        import pyhf

        workspace = pyhf.Workspace(json.loads(inputs.workspace.read_text()))
        model = workspace.model()
        return seconds(lambda: pyhf.infer.hypotest(1.0, workspace.data(model), model))
