"""Small files that the tests of the readers write for themselves."""

import gzip
import os
import shutil
import subprocess
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot

from polvbs.core.settings import parse
from polvbs.io.settings import Source
from polvbs.io.sources import read_source

PARTICLES = """\
  2 -1 0 0 501 0 0. 0. {pz:.6e} {pz:.6e} 0. 0. 9.
 -2 -1 0 0 0 501 0. 0. -4.0e+01 4.0e+01 0. 0. 9.
 11  1 1 2 0 0 3.0e+01 0. 1.0e+01 3.162e+01 0. 0. -1.
-11  1 1 2 0 0 -3.0e+01 0. 2.5e+01 3.905e+01 0. 0. 1.
"""


@pytest.fixture
def lhe_text():
    """An LHE document of one event for each weight. `extra` goes at the end of each event."""

    def make(weights=(2.0, 2.0, 2.0), *, header="", idwtup=-4, xsecups=(2.0,), extra="", first=0):
        rows = "".join(f"{x} 0.01 1.0 {number}\n" for number, x in enumerate(xsecups, 1))
        events = "".join(
            f"<event>\n4 {1 + i % len(xsecups)} {float(weight)!r} 91.2 0.0078 0.118\n"
            f"{PARTICLES.format(pz=50 + first + i)}{extra}</event>\n"
            for i, weight in enumerate(weights)
        )
        return (
            f'<LesHouchesEvents version="3.0">\n<header>\n{header}\n</header>\n<init>\n'
            f"2212 2212 6500. 6500. 0 0 247000 247000 {idwtup} {len(xsecups)}\n{rows}</init>\n"
            f"{events}</LesHouchesEvents>\n"
        )

    return make


@pytest.fixture
def banner():
    """A MadGraph header, from the lines of its process card and the values of its run card."""

    def make(*commands, more="", **run_card):
        card = "\n".join(f" {value} = {key} ! a = comment" for key, value in run_card.items())
        lines = "\n".join(commands)
        return (
            f"<MG5ProcCard>\n<![CDATA[\n{lines}\n]]>\n</MG5ProcCard>\n"
            f"<MGRunCard>\n 1 = lpp1\n{card}\n</MGRunCard>\n{more}"
        )

    return make


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file in the test's folder, gzipped if its name says so."""

    def write(content, name="events.lhe"):
        data = content.encode() if isinstance(content, str) else content
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return write


@pytest.fixture
def save_root(tmp_path):
    """Write TTrees, each from a dictionary of columns."""

    def write(name="events.root", **trees):
        with uproot.recreate(tmp_path / name) as file:
            for tree, columns in trees.items():
                arrays = {key: ak.Array(values) for key, values in columns.items()}
                file.mktree(tree, {key: array.type.content for key, array in arrays.items()})
                if len(next(iter(arrays.values()))):
                    file[tree].extend(arrays)
        return tmp_path / name

    return write


@pytest.fixture
def sample(tmp_path):
    """Read a study's sample from its keys."""

    def read(variation=None, **keys):
        return read_source(parse(Source, keys, "study.toml"), tmp_path, variation)

    return read


@pytest.fixture
def nano():
    """The branches of four NanoAOD events. In each, the first jet is also the electron."""

    def make(first=0, **changes):
        def same(*values):
            return ak.values_astype(ak.Array([list(values)] * 4), np.float32)

        return {
            "run": [1, 1, 2, 2],
            "luminosityBlock": [1, 7, 1, 9],
            "event": np.arange(first, first + 4),
            "genWeight": [2.0, 2.0, -2.0, 4.0],
            "HLT_Mu": [True, False, True, True],
            **{"Electron_pt": same(40), "Electron_eta": same(1), "Electron_phi": same(3.1)},
            "Electron_pdgId": [[-11]] * 4,
            "Electron_cutBased": [[4], [4], [4], [1]],
            **{"Muon_pt": same(60, 25), "Muon_eta": same(0, -1), "Muon_phi": same(0, 1)},
            "Muon_pdgId": [[-13, 13]] * 4,
            "Muon_tightId": [[True, False]] * 4,
            "Muon_sf": same(0.5, 0.25),
            "Jet_pt": same(45, 80, 120),
            "Jet_pt_up": same(50, 140, 130),
            **{"Jet_eta": same(1.1, 3, -3), "Jet_phi": same(-3.1, 1, 2), "Jet_mass": same(5, 6, 7)},
            "Jet_score": same(0, 0.9, 0.1),
            "MET_pt": [50.0, 60, 70, 80],
            "MET_phi": [0.1, 0.2, 0.3, 0.4],
        } | changes

    return make


@pytest.fixture(scope="session")
def madgraph(shared):
    return shared / "reference" / "madgraph"


@pytest.fixture
def delphes(tmp_path):
    """Shower an LHE file with Pythia 8 and store its particles with Delphes, without a detector."""
    program = shutil.which("DelphesPythia8")
    if program is None:
        pytest.skip("needs DelphesPythia8 on PATH (conda-forge: delphes, pythia8)")

    def run(lhe, count):
        (tmp_path / "card.tcl").write_text(
            "set ExecutionPath { TreeWriter }\nmodule TreeWriter TreeWriter {\n"
            "  add Branch Delphes/allParticles Particle GenParticle\n}\n"
        )
        (tmp_path / "run.cmnd").write_text(
            f"Main:numberOfEvents = {count}\nBeams:frameType = 4\nBeams:LHEF = {lhe}\n"
            "PartonLevel:MPI = off\nHadronLevel:all = off\nSpaceShower:dipoleRecoil = on\n"
        )
        data = Path(program).parents[1] / "share" / "Pythia8" / "xmldoc"
        environment = ({"PYTHIA8DATA": str(data)} if data.is_dir() else {}) | dict(os.environ)
        command = [program, "card.tcl", "run.cmnd", "showered.root"]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        return tmp_path / "showered.root", done.stdout

    return run
