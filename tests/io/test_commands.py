import gzip
import json

import pytest

from polvbs.io.reading import read
from polvbs.io.writing import write


def test_inspect_shows_a_person_the_sample(cli, madgraph):
    status, out, _ = cli("inspect", madgraph / "ssww_LL.lhe.gz")
    lines = {" ".join(line.split()) for line in out.splitlines()}
    assert status == 0
    assert lines >= {"Format lhe", "Events 3,000", "Polarisation LL", "Frame ww", "[[samples]]"}
    assert "Cross section 0.142697 fb, from the mean weight (IDWTUP = -4)" in lines


def test_inspect_gives_sums_as_stored(cli, nano, save_root):
    path = save_root(Events=nano(), Runs={"genEventSumw": [100.0]})
    facts = json.loads(cli("inspect", path, "--json")[1])
    expected = {"format": "nanoaod", "events": 4, "sum_weights": 6, "cross_section_fb": None}
    assert facts.items() >= (expected | {"sum_weights_before_skim": 100}).items()


def test_convert_joins_files_and_applies_a_studys_map(cli, nano, save_root, save, tmp_path):
    files = [save_root(f"{n}.root", Events=nano(4 * n)) for n in range(2)]
    assert cli("convert", *files, "--out", tmp_path / "all.csv")[0] == 0
    assert len(read(tmp_path / "all.csv")) == 8
    entry = '[[samples]]\r\nfiles = "?.root"\r\ncross_section_fb = 6\r\nselect = "HLT_Mu"\r\n'
    status, _, err = cli(
        "convert", save("\ufeff" + entry, "s.toml"), "--out", tmp_path / "a.parquet"
    )
    assert (status, "2 events fail 'HLT_Mu'" in err) == (0, True)
    assert read(tmp_path / "a.parquet").weights_fb().tolist() == [1, -1, 2] * 2


def test_convert_goes_on_past_a_cut_only_on_request(cli, lhe_text, save, tmp_path):
    command = ("convert", save(lhe_text()[:-60]), "--out", tmp_path / "a.root")
    assert cli(*command)[0] == 2
    assert not (tmp_path / "a.root").exists()
    assert cli(*command, "--allow-cut-off")[1].startswith("Wrote 2 events")


def test_convert_spares_its_input_and_checks_the_suffix(cli, lhe_text, save, tmp_path):
    path = save(lhe_text())
    assert "is the input" in cli("convert", path, "--out", path)[2]
    assert "end it in .parquet" in cli("convert", path, "--out", tmp_path / "a.h5")[2]
    assert path.read_text() == lhe_text()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"%PDF-1.4, binary \0", "is not an LHE, HepMC, ROOT, Parquet or CSV file"),
        (b"<html><body>Not found, sorry</body></html>", "is not an LHE"),
        (b"version https://git-lfs.github.com/spec/v1\n", "is not an LHE"),
        (b"<LesHouchesEvents>\n<header>", "cut off in its header"),
        (b"HepMC::Version 3.02.05\n", "cut off in its header"),
        (gzip.compress(b"x" * 99, mtime=0)[:10] + b"\xff" * 50, "corrupt"),
        (".root", "is cut off at byte"),
        (".parquet", "cut off or corrupt"),
        (None, "No such file"),
    ],
)
def test_a_bad_file_gets_one_message(cli, lhe_text, save, tmp_path, content, message):
    if isinstance(content, str):
        write(read(save(lhe_text())), whole := tmp_path / f"whole{content}")
        content = whole.read_bytes()[:-500]
    path = tmp_path / "bad" if content is None else save(content, "bad")
    status, out, err = cli("inspect", path, "--json")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert str(path) in err
    assert message in err
