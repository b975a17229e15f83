"""The event table to an LHE 3 file, with weights in pb whose mean is the cross section."""

import html
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
from isal import igzip

from polvbs import __version__
from polvbs.core.chunks import Threads
from polvbs.core.errors import InputError
from polvbs.events.table import Events, Sample
from polvbs.io.assembly import columns_of
from polvbs.io.lhe import scanner
from polvbs.io.lhe.printer import print_events
from polvbs.io.normalisation import FB_PER_PB, Tally
from polvbs.io.spool import spooled
from polvbs.io.stamps import KEY, stamp_text
from polvbs.io.text import word

_PIECE = 8192
_PROTON = 2212
_UNKNOWN = {"process": 1, "scale": -1, "alpha_em": -1, "alpha_s": -1, "spin": 9}
"""The standard's values for what a table lacks, where they are not 0."""


def _table(columns: dict, names: tuple[str, ...], count: int, kind: type) -> np.ndarray:
    table: np.ndarray = np.empty((len(names), count), kind)
    for row, name in zip(table, names, strict=True):
        row[:] = np.asarray(columns.get(name, _UNKNOWN.get(name, 0)))
    return table


def _named_weights(events: Events) -> dict[str, ak.Array]:
    parts = {f"w_{part}": events[f"w_{part}"] for part in events.parts}
    return parts | (columns_of(events["weights"]) if "weights" in events else {})


@dataclass
class _Survey:
    """What the header must say of all the events."""

    processes: dict[int, Tally] = field(default_factory=lambda: defaultdict(Tally))
    largest: float = 0.0
    names: list[str] = field(default_factory=list)
    beams: tuple[int, ...] = (_PROTON, _PROTON)

    def look(self, events: Events) -> None:
        if "particles" not in events:
            raise InputError("An LHE file holds the hard process, which these events lack.")
        weight = events.column("weight")
        if len(events) and not self.processes:
            first = events["particles"][0]
            leptons = [pdg for pdg in first["pdg"][first["status"] == -1] if abs(pdg) in (11, 13)]
            self.beams = (*leptons, _PROTON, _PROTON)[:2]
            self.names = list(_named_weights(events))
        process = _table(columns_of(events.data), ("process",), len(events), int)[0]
        for number in np.unique(process):
            self.processes[number].add(weight[process == number])
        self.largest = np.abs(weight).max(initial=self.largest)


def _header(survey: _Survey, sample: Sample, count: int, unit: float | None) -> str:
    if sample.energy is None:
        raise InputError("An LHE file needs the collision energy; give the sample's energy.")
    error = (sample.error_fb or 0) / (sample.cross_section_fb or 1)
    rows = []
    for number, tally in (survey.processes or {1: Tally()}).items():
        xsecup = -1.0 if unit is None else unit * tally.total / max(count, 1)
        xmaxup = survey.largest * abs(unit or 1)
        rows.append(f"{xsecup:.14e} {abs(xsecup * error):.6e} {xmaxup:.14e} {number}")
    card = (sample.param_card or "").replace("<", " ").replace("&", " ")
    declared = [f'<weight id="{n}">{n}</weight>' for n in map(html.escape, survey.names)]
    beam = sample.energy / 2
    return "\n".join(
        [
            '<LesHouchesEvents version="3.0">\n<header>',
            f"<{KEY}>\n{html.escape(stamp_text(sample, count), quote=False)}\n</{KEY}>",
            *([f"<slha>\n{card}\n</slha>"] if card else []),
            *(
                [
                    '<initrwgt>\n<weightgroup name="polvbs">',
                    *declared,
                    "</weightgroup>\n</initrwgt>",
                ]
                if declared
                else []
            ),
            "</header>\n<init>",
            f"{survey.beams[0]} {survey.beams[1]} {beam} {beam} -1 -1 -1 -1 -4 {len(rows)}",
            *rows,
            f'<generator name="polvbs" version="{__version__}"></generator>\n</init>\n',
        ]
    )


def _text(events: Events, names: list[str], unit: float) -> np.ndarray:
    columns = columns_of(events.data)
    columns |= {"count": ak.num(events["particles"]), "weight": unit * events.column("weight")}
    particles = columns_of(ak.flatten(events["particles"]))
    outgoing = np.asarray(particles["status"]) != -1
    particles = {"mother1": 1 * outgoing, "mother2": 2 * outgoing} | particles
    tags = [f'<wgt id="{html.escape(name)}">'.encode() for name in names]
    return print_events(
        events.column("number").astype(np.uint64),
        _table(columns, scanner.EVENT_INTEGERS, len(events), np.int64),
        _table(columns, scanner.EVENT_REALS, len(events), float),
        _table(particles, scanner.PARTICLE_INTEGERS, len(outgoing), np.int64),
        _table(particles, scanner.PARTICLE_REALS, len(outgoing), float),
        unit * _table(_named_weights(events), tuple(names), len(events), float),
        word(b"".join(tags)),
        np.cumsum([0, *map(len, tags)]),
    )


def write_lhe(chunks: Iterable[Events], path: Path) -> None:
    """Write the hard process, the weights and the sample; gzipped if the name ends in .gz."""
    survey = _Survey()
    pack = partial(igzip.compress, compresslevel=1, mtime=0)
    encode: Any = pack if path.suffix.lower() == ".gz" else memoryview
    with spooled(chunks, path.parent, survey.look) as (again, sample, count):
        unit = None
        if sample.cross_section_fb is not None and sample.sum_weights:
            unit = count * sample.cross_section_fb / FB_PER_PB / sample.sum_weights
        pieces = (one[i : i + _PIECE] for one in again for i in range(0, len(one), _PIECE))
        with path.open("wb") as file:
            file.write(encode(_header(survey, sample, count, unit).encode()))
            file.writelines(Threads()(lambda e: encode(_text(e, survey.names, unit or 1)), pieces))
            file.write(encode(b"</LesHouchesEvents>\n"))
