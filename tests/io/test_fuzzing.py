"""Damaged files give an `InputError` or events: never a crash, a hang or a read out of bounds."""

import contextlib
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from polvbs.core.errors import InputError
from polvbs.io.lhe.scanner import scan
from polvbs.io.reading import read
from polvbs.io.text import numbered_lines, word
from polvbs.io.writing import write

TOKENS = (
    *(b"<event>", b"</event>", b"<event", b"<wgt id='", b"<wgt>", b"<weights>", b"<weight ", b"'"),
    *(b"<!--", b"-->", b"</init>", b"<LesHouchesEvents>", b"</LesHouchesEvents>", b"trials='"),
    *(b"\0", b"\n", b"#", b"<", b">", b"-", b"e", b".", b" 0", b"9" * 30, b"2000000000", b"nan"),
    *(b"\xff", b"1e308", b"e-999", b"{", b",", b"(", b"\nE ", b"\nP ", b"\nV ", b"HepMC::"),
)


def damaged(text, rng):
    text = bytearray(text)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at, size = rng.randrange(len(text) + 1), rng.choice([0, 1, 1, 5, 60])
        other = rng.randrange(len(text) + 1)
        new = rng.choice([b"", rng.choice(TOKENS), rng.randbytes(1), text[other : other + 90]])
        text[at : at + size] = new
    return bytes(text[: rng.randrange(len(text) + 1)] if rng.random() < 0.2 else text)


def fuzz_scanner(body, rounds):
    rng, faults = random.Random(1), set()
    # The densest text of each kind fills the tables furthest.
    densest = [
        b"<event>0 0 0 0 0 0</event>" * 50,
        b"<event>9999 0 0 0 0 0\n" + b"0 0 0 0 0 0 0 0 0 0 0 0 0\n" * 200,
        b"<event>0 0 0 0 0 0<weights>" + b"n 1 " * 500,
    ]
    for text in (*densest, *(body[:end] for end in range(len(body)))):
        scan(word(text))
    for _ in range(rounds):
        text = damaged(rng.choice([body, body, body, *densest]), rng)
        found = scan(word(text))
        numbered_lines(word(text), ord("0"), 4)
        faults.add(found.fault)
        assert found.event_integers[0].sum() == found.particle_reals.shape[1]
    assert faults >= set(range(9))


@pytest.fixture
def document(lhe_text, banner):
    extra = "# note\n<weights>1 2</weights>\n<rwgt>\n<wgt id='a'> 1.5e0 </wgt>\n</rwgt>\n"
    header = banner("generate p p > w+{0} w+{T} j j QCD=0, w+ > l+ vl", me_frame="3,4", ptj=20)
    return lhe_text(header=header, extra=extra).replace("<event>", "<event trials='2'>").encode()


def test_the_scanner_stays_within_its_arrays(document, tmp_path):
    (tmp_path / "body").write_bytes(document.partition(b"</init>")[2])
    # A cache of its own, since numba does not tell checked kernels from unchecked ones.
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "POLVBS_CACHE": str(tmp_path)}
    command = [sys.executable, __file__, tmp_path / "body", "100000"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-3000:]


def test_a_damaged_lhe_file_loses_no_event_in_silence(document, save):
    rng, opened = random.Random(2), 0
    for _ in range(1500):
        text = damaged(document, rng)
        with contextlib.suppress(InputError):
            events = read(save(text))
            opened += 1
            assert len(events) >= 3, text
    assert opened > 100


@pytest.mark.parametrize("suffix", [".parquet", ".root", ".csv", ".lhe.gz"])
def test_damaged_tables(document, save, tmp_path, suffix):
    write(read(save(document)), tmp_path / f"whole{suffix}")
    whole, rng, refused = (tmp_path / f"whole{suffix}").read_bytes(), random.Random(3), 0
    for _ in range(80):
        try:
            read(save(damaged(whole, rng), "damaged"))
        except InputError as error:
            assert "damaged" in str(error)
            refused += 1
    assert refused > 20


if __name__ == "__main__":
    fuzz_scanner(Path(sys.argv[1]).read_bytes(), int(sys.argv[2]))
