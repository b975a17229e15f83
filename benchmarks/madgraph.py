"""Time polvbs beside MadGraph5_aMC@NLO, on one core, and compare their results.

    python benchmarks/madgraph.py amplitudes
    python benchmarks/madgraph.py events ssww

It needs `mg5_aMC` and `gfortran` on PATH, and for `events` the set NNPDF23_lo_as_0130_qed on
LHAPDF_DATA_PATH. `amplitudes` takes a minute; `events` up to half an hour, nearly all MadGraph's.
"""

import resource
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Literal

import numpy as np
import typer
from generation import effective_rate

import polvbs
from polvbs.core.chunks import Threads
from polvbs.events.hard_process import hard_process

app = typer.Typer(add_completion=False, rich_markup_mode=None, help=__doc__)

AMPLITUDES = {
    "u u > e+ ve mu+ vm d d": (2, 2, -11, 12, -13, 14, 1, 1),
    "u d > mu- vm~ c s~ u d": (2, 1, 13, -14, 4, -3, 2, 1),
    "u u > mu+ vm c s~ d d": (2, 2, -13, 14, 4, -3, 1, 1),
    "u u > e+ ve mu+ mu- u d": (2, 2, -11, 12, -13, 13, 2, 1),
}
DRIVER = """
program timing
  implicit none
  real*8 :: p(0:3, 8, {count}), me({count}), start, finish
  integer :: i, pass
  call setpara('param_card.dat')
  open(1, file='points', access='stream'); read(1) p
  do pass = 1, 2  ! in the first, MadGraph learns which helicities vanish
    call cpu_time(start)
    do i = 1, {count}
      call smatrix(p(:, :, i), me(i))
    end do
    call cpu_time(finish)
  end do
  open(2, file='results', access='stream'); write(2) finish - start, me
end program
"""

JETS = {"jet_pt": 30, "jet_eta": 4.5, "mjj": 500, "delta_r_jj": 0.4}
GAP = {"delta_eta_jj": 2.5, "opposite_hemispheres": True}
LEPTONS = {
    "lepton_pt": 20,
    "lepton_eta": 2.5,
    "missing_pt": 40,
    "delta_r_ll": 0.3,
    "delta_r_jl": 0.3,
}
NO_LEPTON_CUTS = {"lepton_pt": 0, "lepton_eta": None, "mll": 0}
RUN_CARD = {
    "jet_pt": "ptj", "jet_eta": "etaj", "mjj": "mmjj", "delta_r_jj": "drjj",
    "delta_eta_jj": "deltaeta", "lepton_pt": "ptl", "lepton_eta": "etal", "missing_pt": "misset",
    "delta_r_ll": "drll", "delta_r_jl": "drjl",
}  # fmt: skip
EVENTS = {
    "ssww": (
        "w+ w+ j j QCD=0, w+ > e+ ve, w+ > mu+ vm",
        {"leptons": ["e mu"], "cuts": JETS | GAP | LEPTONS},
    ),
    "semileptonic": (
        "w+ w+ j j QCD=0, w+ > mu+ vm, w+ > j j",
        {
            "process": "semileptonic_ssww",
            "leptons": ["mu"],
            "cuts": JETS | NO_LEPTON_CUTS | {"delta_eta_jj": 0, "decay_jets": False},
        },
    ),
    "wz": (
        "w+ z j j QCD=0, w+ > e+ ve, z > mu+ mu-",
        {"process": "wz", "leptons": ["e mu"], "cuts": JETS | GAP | NO_LEPTON_CUTS},
    ),
    "wz_qcd": (
        "w+ z j j QCD=2 QED=2, w+ > e+ ve, z > mu+ mu-",
        {"process": "wz", "order": "qcd", "leptons": ["e mu"], "cuts": JETS | GAP | NO_LEPTON_CUTS},
    ),
}


def run(folder: Path, *command: str) -> None:
    subprocess.run(
        command, cwd=folder, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    )


def madgraph(folder: Path, *lines: str) -> float:
    """Run MadGraph's commands, and return the CPU seconds that it and its jobs took."""
    (folder / "commands").write_text("\n".join(["set automatic_html_opening False", *lines, ""]))
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run(folder, "mg5_aMC", "commands")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


@app.command()
def amplitudes(count: int = 20_000) -> None:
    """Full matrix elements a second, against standalone Fortran at -O2, on the same points."""
    events = polvbs.generate_events(polvbs.Generation(events=count), all_frames=False)
    points = hard_process(events).momenta
    for process, pdg_ids in AMPLITUDES.items():
        with tempfile.TemporaryDirectory() as name:
            top = Path(name)
            model = "set complex_mass_scheme True", "import model sm"
            madgraph(top, *model, f"generate {process} QCD=0", "output standalone out")
            run(top / "out/Source", "make", "FFLAGS=-O2 -ffixed-line-length-132")
            folder = next(top.glob("out/SubProcesses/P*"))
            (folder / "timing.f90").write_text(DRIVER.format(count=count))
            points.tofile(folder / "points")
            sources = "timing.f90", "matrix.f", "-L../../lib", "-ldhelas", "-lmodel"
            run(folder, "gfortran", "-O2", "-ffixed-line-length-132", *sources, "-o", "timing")
            run(folder, "./timing")
            theirs, *expected = np.fromfile(folder / "results")
            ours = np.inf
            for _ in range(3):
                start = time.process_time()
                card = top / "out/Cards/param_card.dat"
                found = polvbs.matrix_element(pdg_ids, points, card, mapper=Threads(1))
                ours = min(ours, time.process_time() - start)
        print(
            f"{process:26} MadGraph {theirs / count * 1e6:6.1f} µs, "
            f"polvbs {ours / count * 1e6:.2f} µs, ratio {theirs / ours:3.0f}; "
            f"they differ by at most {np.abs(found / expected - 1).max():.0e}"
        )


def like_madgraph(process: str, events: int) -> polvbs.Generation:
    common = {"energy": 13000, "charge": "plus", "pdf": "NNPDF23_lo_as_0130_qed", "scale": 91.188}
    return polvbs.Generation(**common, **EVENTS[process][1], amplitude="resonant", events=events)


@app.command()
def events(
    process: Literal["ssww", "semileptonic", "wz", "wz_qcd"],
    their_events: int = 20_000,
    our_events: int = 1_000_000,
) -> None:
    """Effective events for each CPU second, and the cross section, with decay chains."""
    line, own = EVENTS[process]
    card = {RUN_CARD[cut]: value for cut, value in own["cuts"].items() if cut in RUN_CARD and value}
    card |= {"nevents": their_events, "iseed": 21, "ebeam": 6500, "use_syst": False}
    card |= {"fixed_ren_scale": True, "fixed_fac_scale": True, "cut_decays": "ptl" in card}
    with tempfile.TemporaryDirectory() as name:
        seconds = madgraph(
            Path(name),
            f"generate p p > {line}",
            *("output out -nojpeg", "launch", "done"),
            *(f"set {key} {value}" for key, value in (card | {"sde_strategy": 2}).items()),
            "done",
        )
        made = polvbs.read(next(Path(name).glob("out/Events/*/unweighted_events.lhe.gz")))
    theirs = len(made) / seconds
    print(f"MadGraph {made.sample.cross_section_fb:.4f} fb, {theirs:.1f} events a second")
    ours, _, totals = effective_rate(like_madgraph(process, our_events))
    print(f"polvbs   {totals['cross_section_fb']:.4f} ± {totals['error_fb']:.4f} fb, {ours:.0f}")
    print(f"ratio    {ours / theirs:.0f}")


if __name__ == "__main__":
    app()
