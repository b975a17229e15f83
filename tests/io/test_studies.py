"""The readers and writers, through whole studies."""

import json

import pytest

from polvbs.io.reading import read
from polvbs.io.writing import write

SETTINGS = "[selection]\nmjj = 500\n[tagger]\nwidth = 16\ndepth = 1\nsteps = 200\n[fit]\nbins = 5\n"


def numbers(value, name=""):
    if isinstance(value, dict):
        return {k: v for key, inner in value.items() for k, v in numbers(inner, name + key).items()}
    return {name: value}


def test_one_sample_in_four_formats_gives_one_result(cli, madgraph, save, tmp_path):
    events, results = read(madgraph / "ssww_unpolarised.lhe.gz")[:4000], []
    for suffix in ("lhe.gz", "parquet", "root", "csv"):
        write(events, tmp_path / f"a.{suffix}")
        study = save(f'[[samples]]\nfiles = "a.{suffix}"\n{SETTINGS}', "study.toml")
        status, _, err = cli("run", study, "--out", tmp_path / suffix)
        assert status == 0, err
        found = json.loads((tmp_path / suffix / "results.json").read_text())
        results.append(numbers({key: found[key] for key in ("auc", "significance")}))
    assert results[0]["significancetagger"] > 0
    for other in results[1:]:
        assert other == pytest.approx(results[0], rel=1e-6)


def test_delphes_joined_to_its_lhe_file_reaches_a_result(cli, madgraph, save, tmp_path):
    files = f'files = "{madgraph}/ssww_unpolarised_cms.root"\nlhe = "{madgraph}/ssww_unpol*.gz"\n'
    status, _, err = cli(
        "run", save(f"[[samples]]\n{files}{SETTINGS}", "s.toml"), "--out", tmp_path / "out"
    )
    assert status == 0, err
    assert json.loads((tmp_path / "out" / "results.json").read_text())["significance"]["tagger"] > 0
