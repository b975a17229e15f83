"""Files that other people's programs wrote."""

import csv
import json
import tomllib
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot

from polvbs.core.errors import InputError
from polvbs.core.settings import parse
from polvbs.io.inspection import inspect
from polvbs.io.reading import read, read_chunks
from polvbs.io.settings import Source
from polvbs.io.sources import read_source
from polvbs.io.writing import write

TABLE = Path(__file__).parents[3] / "shared" / "public" / "expected.tsv"
ROWS = (
    list(csv.DictReader(TABLE.read_text().splitlines(), delimiter="\t")) if TABLE.exists() else []
)
every_file = pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])


@every_file
def test_opens_and_matches_the_expected_sums(shared, cli, row, tmp_path):
    path = shared / "public" / row["file"]
    events = read(path)
    status, out, _ = cli("inspect", path, "--json")
    facts = json.loads(out)
    assert status == 0
    assert len(events) == facts["events"] == int(row["events"])
    assert events.column("event").tolist() == list(range(len(events)))
    if row["sum_weights"]:
        particles = events["particles"]
        energy = ak.sum(particles["E"][particles["status"] == 1])
        assert facts["sum_weights"] == pytest.approx(float(row["sum_weights"]), rel=1e-12)
        assert energy == pytest.approx(float(row["sum_final_energy"]), rel=1e-12)
    parse(Source, tomllib.loads(facts["study_entry"])["samples"][0], "the starting map")

    write(events, tmp_path / "copy.parquet")
    copy = read(tmp_path / "copy.parquet")
    assert copy.data.fields == events.data.fields
    assert np.array_equal(copy.column("number"), events.column("number"))


@pytest.mark.parametrize(
    ("name", "generator", "cross_section_fb"),
    [
        ("pylhe-testfile-powheg-box-v2-trijet.lhe", "POWHEG-BOX V2", 12383870769599.7 * 10),
        ("pylhe-testfile-pythia-6.413-ttbar.lhe", "Pythia 6.413", 5220.106 + 260.2564),
        ("pylhe-testfile-whizard-3.1.4-eeWW.lhe", "WHIZARD 3.1.6", 7198.8749153),
        ("pylhe-testfile-madgraph-2.2.1-Z-fxfx.lhe.gz", "MadGraph5_aMC@NLO", 3396333.4428),
        ("pylhe-testfile-pr29.lhe", "GiBUU", None),
    ],
)
def test_generators_and_their_cross_sections(shared, name, generator, cross_section_fb):
    sample = read(shared / "public" / "lhe" / name).sample
    assert sample.generator == generator
    assert sample.cross_section_fb == pytest.approx(cross_section_fb)


def test_nanoaod_is_the_same_as_ttree_rntuple_and_parquet(shared):
    names = ("nanoaod/nano_dy.root", "nanoaod/nano_dy_rntuple.root", "parquet/nano_dy.parquet")
    tree, *others = (read(shared / "public" / name) for name in names)
    others.append(read(shared / "public/parquet/nano_dy.extensionarray.parquet"))
    assert tree.sample.sum_weights == 15166686735.858717
    assert ak.sum(ak.num(tree["leptons"])) > 10
    for other in others:
        for column in ("number", "weight", "leptons", "jets", "met", "particles"):
            assert other[column].tolist() == tree[column].tolist()


@pytest.mark.parametrize(
    "name", ["nano_dy.root", "nanoAOD_2015_CMS_Open_Data_ttbar.root", "nano_tt_v15.root"]
)
def test_nanoaod_truth_conserves_momentum(shared, name):
    particles = read(shared / "public" / "nanoaod" / name)["particles"]
    sign = particles["status"] * (abs(particles["status"]) == 1)
    assert ak.all(ak.sum(sign == -1, axis=1) == 2)
    for component in ("px", "pz", "E"):
        excess = ak.sum(sign * particles[component], axis=1)
        assert ak.all(abs(excess) < 2e-3 * ak.sum(particles["E"], axis=1))


def test_data_has_unit_weights_and_new_nanoaod_has_puppi_met(shared):
    data = read(shared / "public/nanoaod/nano_dimuon.root")
    assert data.sample.is_data
    assert set(data.column("weight")) == {1}
    path = shared / "public/nanoaod/nano_tt_v15.root"
    with uproot.open(path) as file:
        stored = file["Events"].arrays(["PuppiMET_pt", "PFMET_pt"])
    assert read(path)["met"]["pt"].tolist() == stored["PuppiMET_pt"].tolist()
    assert (
        read(path, met={"collection": "PFMET"})["met"]["pt"].tolist() == stored["PFMET_pt"].tolist()
    )


def mapped(path, **more):
    keys = tomllib.loads(inspect(path).study_entry)["samples"][0]
    del keys["files"]
    for kind, values in more.items():
        keys[kind] |= values
    return read(path, **keys, unit="GeV")


def test_starting_maps_read_split_and_object_branches_alike(shared):
    split = mapped(shared / "public/ntuple/uproot-HZZ.root")
    objects = mapped(shared / "public/ntuple/uproot-HZZ-objects.root")
    assert ak.sum(ak.num(split["leptons"])) == 3825 + 171
    assert np.array_equal(split.column("number"), objects.column("number"))
    for column in ("weight", "leptons", "jets", "met"):
        assert ak.almost_equal(split[column], objects[column], atol=0.1, check_parameters=False)


def test_a_flat_ntuple_gives_sorted_leptons(shared):
    path = shared / "public/ntuple/uproot-Zmumu.root"
    leptons = mapped(path, leptons={"flavour": 13})["leptons"]
    raw = read(path)
    first = raw["pt1"] >= raw["pt2"]
    assert np.array_equal(leptons.pt[:, 0], np.maximum(raw["pt1"], raw["pt2"]))
    assert np.array_equal(leptons.pdg[:, 0], -13 * np.where(first, raw["Q1"], raw["Q2"]))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("delphes/uproot-issue513.root", "has no leptons, met.*EFlowTrack.*GenJet"),
        ("ntuple/uproot-HZZ.root", "has no leptons, jets, met.*Muon.*polvbs inspect"),
    ],
)
def test_a_sample_without_objects_lists_what_is_there(shared, name, message):
    with pytest.raises(InputError, match=message):
        read_source(Source(files=name), shared / "public")


@pytest.mark.parametrize(
    "name", ["nanoaod/nano_dy.root", "nanoaod/nano_dy_rntuple.root", "parquet/nano_dy.parquet"]
)
def test_batches_change_nothing(shared, monkeypatch, name):
    path, keys = shared / "public" / name, {"select": "nJet > 2"}
    whole = read(path, **keys)
    for module in ("root", "parquet"):
        monkeypatch.setattr(f"polvbs.io.{module}.ROWS", 3)
    assert len(list(read_chunks(path, **keys))) > 3
    pieces = read(path, **keys)
    assert (pieces.data.tolist(), pieces.sample) == (whole.data.tolist(), whole.sample)
