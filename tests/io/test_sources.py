"""Samples of a study: NanoAOD, ntuples, maps, data and variations."""

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

from polvbs.core.errors import InputError
from polvbs.io.inspection import inspect
from polvbs.io.reading import read
from polvbs.io.writing import write


def without(columns, *names):
    return {name: values for name, values in columns.items() if name not in names}


class TestNanoaod:
    def test_objects_are_identified_sorted_and_cleaned(self, nano, save_root, sample):
        events = sample(files=save_root(Events=nano()), jets={"btag": "Jet_score > 0.5"})
        assert events["leptons"]["pdg"].tolist() == [[-13, -11]] * 3 + [[-13]]
        assert events["jets"]["pt"].tolist() == [[120, 80]] * 3 + [[120, 80, 45]]
        assert events["jets"]["btag"][0].tolist() == [False, True]
        assert "3 jets overlap with a lepton, and are removed." in events.sample.notes

    def test_skims_are_normalised_to_the_sums_before_them(self, nano, save_root, sample):
        empty = {name: ak.Array(values)[:0] for name, values in nano().items()}
        save_root("a.root", Events=nano(), Runs={"genEventSumw": [10.0, 20.0]})
        save_root("b.root", Events=nano(4), Runs={"genEventSumw_": [40.0]})
        save_root("c.root", Events=empty, Runs={"genEventSumw": [25.0]})
        save_root("d.root", Runs={"genEventSumw": [5.0]})
        events = sample(files=["*.root", "a.root"], cross_section_fb=50, muons={"select": "1"})
        assert events.weights_fb().tolist() == [1, 1, -1, 2] * 2
        assert events["event"].tolist() == [0, 1, 2, 3] * 2

    def test_without_runs_the_events_are_the_sample(self, nano, save_root, sample):
        path = save_root(Events=nano())
        events = sample(
            files=path, cross_section_fb=3, select="HLT_Mu", scale_factor="prod(Muon_sf)"
        )
        assert (8 * events.weights_fb()).tolist() == [1, -1, 2]
        assert "1 events fail 'HLT_Mu', and are left out." in events.sample.notes
        assert any("skim" in note for note in events.sample.notes)
        assert sample(files=[path], sum_weights=60).sample.sum_weights == 60

    def test_a_missing_branch_is_named(self, nano, save_root):
        path = save_root(Events=without(nano(), "Electron_eta"))
        with pytest.raises(InputError, match="no branch for the eta of 'Electron'"):
            read(path)
        assert "eta of 'Electron'" in inspect(path).sample.notes[0]

    def test_the_cross_section_is_asked_for(self, nano, save_root, sample):
        with pytest.raises(InputError, match="cross_section_fb"):
            sample(files=save_root(Events=nano())).weights_fb()

    def test_numbers_follow_run_block_and_event(self, nano, save_root):
        first = read(save_root(Events=nano()))
        other = read(save_root("b.root", Events=nano(run=[1, 1, 2, 3], MET_phi=[1.0] * 4)))
        assert (first.column("number") == other.column("number")).tolist() == [True] * 3 + [False]

    @pytest.mark.parametrize(
        ("name", "mask"),
        [
            ("golden.json", '\ufeff{"1": [[2, 7]], "2": [[1, 1], [10, 20]], "3": [[9, 9]]}'),
            (
                "grl.xml",
                "<LumiRangeCollection><LumiBlockCollection><Run>1</Run><LBRange Start='2'/>"
                "</LumiBlockCollection><LumiBlockCollection><Run>2</Run><LBRange Start='1' "
                "End='8'/></LumiBlockCollection></LumiRangeCollection>",
            ),
        ],
    )
    def test_data_take_a_mask_and_lose_duplicates(self, nano, save_root, save, sample, name, mask):
        save_root("electrons.root", Events=without(nano(), "genWeight"))
        save_root("muons.root", Events=without(nano(event=[0, 1, 5, 6]), "genWeight"))
        events = sample(files="*.root", luminosity_mask=save(mask, name).name)
        assert events.sample.is_data
        assert events["event"].tolist() == [1, 2, 2]
        assert "4 events are outside the luminosity mask, and are left out." in events.sample.notes
        assert "1 events are duplicates, and are left out." in events.sample.notes
        assert len(sample(files="*.root", remove_duplicates=False)) == 8

    def test_a_bad_mask_is_named(self, nano, save_root, save, sample):
        with pytest.raises(InputError, match=r"mask\.json is not a luminosity mask"):
            sample(files=save_root(Events=nano()), luminosity_mask=save("[1]", "mask.json").name)


class TestVariations:
    @pytest.fixture
    def varied(self, nano, save_root, sample):
        shifted = {name: ak.Array(values)[1:] for name, values in nano(MET_pt=[9.0] * 4).items()}
        keys = {"files": save_root(Events=nano(), Shifted=shifted), "cross_section_fb": 6}
        keys |= {"scale_factor": "0.5", "columns": {"w_LL": "genWeight / 4"}}

        def read_with(**up):
            variations = {"v": {"up": up, "down": {}}}
            return sample(("v", "up"), variations=variations, **keys)

        return read_with

    def test_weights_keep_the_nominal_normalisation(self, varied):
        assert varied().weights_fb().tolist() == [1, 1, -1, 2]
        for up in ({"weight": "2 * genWeight"}, {"scale_factor": "1"}):
            events = varied(**up)
            assert events.weights_fb().tolist() == [2, 2, -2, 4]
            assert events.weights_fb("w_LL").tolist() == [0.5, 0.5, -0.5, 1]
            assert events.weights_fb("w_interference").tolist() == [1.5, 1.5, -1.5, 3]

    def test_branches_change_objects_and_their_order(self, varied):
        events = varied(branches={"Jet_pt": "Jet_pt_up"})
        assert events["jets"]["eta"][0].tolist() == [3, -3]
        assert events["number"].tolist() == varied()["number"].tolist()
        with pytest.raises(InputError, match="replaces 'Jet_PT', which is not in use"):
            varied(branches={"Jet_PT": "Jet_pt_up"})

    def test_a_tree_with_other_events_keeps_the_nominal_normalisation(self, varied):
        events = varied(tree="Shifted")
        assert events.weights_fb().tolist() == [1, -1, 2]
        assert events["met"]["pt"].tolist() == [9] * 3
        assert events["number"].tolist() == varied()["number"][1:].tolist()

    def test_event_tables_vary_too(self, varied, lhe_text, save, sample, tmp_path):
        write(varied(), tmp_path / "a.parquet")
        scale = {"v": {"up": {"branches": {"jets.pt": "2 * jets.pt"}}, "down": {}}}
        events = sample(("v", "up"), files="a.parquet", variations=scale)
        assert events["jets"]["pt"][0].tolist() == [240, 160]
        path = save(lhe_text(extra="<wgt id='1002'>3</wgt>"))
        named = {"v": {"up": {"weight": "`weights.1002`"}, "down": {}}}
        assert sample(("v", "up"), files=path, variations=named).weights_fb().sum() == 3000


class TestNtuples:
    @pytest.fixture
    def atlas(self):
        """Jagged, in MeV, with (pT, η, φ, E)."""
        columns = {
            "lep_pt": [[30e3, 50e3], [70e3]],
            "lep_eta": [[0.0, 1.0], [-1.0]],
            "lep_phi": [[1.0, 2.0], [3.0]],
            "lep_charge": [[1, 1], [-1]],
            "lep_type": [[11, 13], [13]],
            "jet_pt": [[60e3], []],
            "jet_eta": [[0.0], []],
            "jet_phi": [[-1.0], []],
            "jet_E": [[100e3], []],
            "met_et": [40e3, 45e3],
            "met_phi": [0.5, -0.5],
            "mcWeight": [1.0, 3.0],
        }
        keys = {"leptons": {"collection": "lep"}, "jets": {"collection": "jet"}, "unit": "MeV"}
        return columns, keys | {"met": {"pt": "met_et", "phi": "met_phi"}, "weight": "mcWeight"}

    def test_flat_cartesian_gev_equals_jagged_polar_mev(self, atlas, save_root, sample, tmp_path):
        columns, keys = atlas
        jagged = sample(files=save_root(mini=columns), **keys)
        assert jagged["leptons"]["pdg"].tolist() == [[-13, -11], [13]]
        assert jagged["jets"]["mass"].tolist() == [[80], []]
        flat = {"mx": 40 * np.cos([0.5, 0]), "my": 40 * np.sin([0.5, 0])}
        for name, objects in {
            "a": jagged["leptons"][:, :1],
            "b": jagged["leptons"][:, 1:],
            "j": jagged["jets"],
        }.items():
            o = ak.firsts(objects)
            parts = {
                "x": o.pt * np.cos(o.phi),
                "y": o.pt * np.sin(o.phi),
                "z": o.pt * np.sinh(o.eta),
            }
            parts |= {"m": o.mass} if name == "j" else {"id": o.pdg}
            flat |= {
                name + k: ak.fill_none(v, -999 if name == "b" else np.nan).tolist()
                for k, v in parts.items()
            }
        pq.write_table(pa.table(flat), tmp_path / "flat.parquet")
        events = sample(
            files="flat.parquet",
            unit="GeV",
            leptons={f"p{k}": [f"b{k}", f"a{k}"] for k in "xyz"} | {"pdg": ["bid", "aid"]},
            jets={f"p{k}": f"j{k}" for k in "xyz"} | {"mass": "jm"},
            met={"px": "mx", "py": "my"},
        )
        assert events["met"][0].tolist() == pytest.approx({"pt": 40, "phi": 0.5})
        assert ak.almost_equal(events["leptons"], jagged["leptons"])
        assert ak.almost_equal(events["jets"], jagged["jets"])

    def test_rntuple_and_parquet_equal_ttree(self, atlas, save_root, sample, tmp_path):
        columns, keys = atlas
        with uproot.recreate(tmp_path / "new.root") as file:
            file.mkrntuple("mini", ak.Array(columns))
        pq.write_table(pa.table(columns), tmp_path / "a.parquet")
        tree = sample(files=save_root(mini=columns), **keys)
        for name in ("new.root", "a.parquet"):
            other = sample(files=name, **keys)
            assert (
                ak.without_field(other.data, "file").tolist()
                == ak.without_field(tree.data, "file").tolist()
            )

    def test_numbers_come_from_content_not_position(self, atlas, save_root, sample):
        columns, keys = atlas
        whole = sample(files=save_root(mini=columns), **keys)
        skim = save_root("skim.root", mini={name: ak.Array(v)[1:] for name, v in columns.items()})
        assert sample(files=skim, **keys)["number"].tolist() == whole["number"][1:].tolist()

    def test_sums_from_a_tree_or_a_histogram(self, atlas, save_root, sample):
        columns, keys = atlas
        path = save_root(nominal=columns, sums={"total": [5.0, 6.0]})
        with uproot.update(path) as file:
            file["cutflow"] = np.array([17.0, 4.0]), np.arange(3.0)
        assert sample(files=path, sum_weights="sums/total", **keys).sample.sum_weights == 11
        assert sample(files=path, sum_weights="cutflow[1]", **keys).sample.sum_weights == 17

    @pytest.mark.parametrize(
        ("changes", "message"),
        [
            ({"unit": None}, "declare the unit"),
            ({"unit": "GeV"}, "'lep_pt', read in GeV.*thousand times"),
            (
                {"jets": {"collection": "jet", "pt": "jet_pt / 1000"}},
                "'jet_pt / 1000', read in MeV",
            ),
            ({"jets": {"collection": "jet", "E": "jet_E * 1000"}}, "'jet_E . 1000'.*median mass"),
            ({"weight": None}, "column mcWeight, but the sample declares no weight"),
            ({"weight": "mcweight"}, "no column 'mcweight'; the nearest is 'mcWeight'"),
            ({"weight": "log(2 - mcWeight)"}, "event 1 .*is nan"),
            (
                {"jets": {"collection": "Jets"}},
                "no collection 'Jets' for the jets. It has lep, jet",
            ),
            ({"jets": {"pt": "jet_pt"}}, "the jets lacks eta, phi"),
            ({"jets": {"collection": "jet", "eta": "lep_eta"}}, "lists of different lengths"),
            (
                {"jets": {"collection": "jet", "btag": "jet_phi"}},
                "compare a score with a threshold",
            ),
            ({"leptons": {"collection": "lep", "flavour": "15"}}, "PDG number -15"),
            ({"select": "lep_pt > 0"}, "gives a list for each event"),
            ({"select": "met_et >"}, "study.toml: bad value"),
            ({"tree": "Mini"}, "no tree 'Mini'. Its trees are mini"),
            ({"sum_weights": "a/b"}, "no 'a/b' for sum_weights"),
            ({"met": None}, "has no met"),
            ({"files": "*.roo"}, r"no file .*\*\.roo"),
        ],
    )
    def test_mistakes_are_named(self, atlas, save_root, sample, changes, message):
        columns, keys = atlas
        with pytest.raises(InputError, match=message):
            sample(**{"files": save_root(mini=columns)} | keys | changes)

    def test_a_nan_momentum_is_named_unless_its_event_is_left_out(self, atlas, save_root, sample):
        columns, keys = atlas
        path = save_root(mini=columns | {"lep_eta": [[0.0, 1.0], [np.nan]]})
        with pytest.raises(InputError, match=r"events.root, event 1 .*'lep_eta' is nan"):
            sample(files=path, **keys)
        assert len(sample(files=path, select="all(lep_eta == lep_eta)", **keys)) == 1

    def test_converting_first_guesses_neither_unit_nor_weight(
        self, atlas, save_root, sample, tmp_path
    ):
        columns, keys = atlas
        write(read(save_root(mini=columns)), tmp_path / "a.parquet")
        assert sample(files="a.parquet", cross_section_fb=4, **keys).weights_fb().tolist() == [1, 3]
        for key in ("unit", "weight"):
            with pytest.raises(InputError, match=key):
                sample(files="a.parquet", **without(keys, key))

    def test_without_a_map_the_columns_are_read_as_they_are(self, atlas, save_root):
        events = read(save_root(mini=atlas[0] | {"event": [7, 9]}))
        assert (events["event"].tolist(), events["raw_event"].tolist()) == ([0, 1], [7, 9])
        assert events["lep_pt"].tolist() == atlas[0]["lep_pt"]
        assert len(set(events.column("number"))) == 2


class TestSeveralLheFiles:
    def test_runs_of_one_process_average(self, lhe_text, save, sample):
        save(lhe_text([2.0]), "a.lhe")
        save(lhe_text([2.04] * 3, first=1), "b.lhe.gz")
        assert sample(files="*.lhe*").weights_fb().sum() == pytest.approx(2030)

    @pytest.mark.parametrize(
        ("line", "card", "message"),
        [
            ("w+{0} w+{0}", {"me_frame": "1,2"}, r"frame \(ww against partonic\)"),
            ("w-{0} w-{0}", {}, "process"),
            ("w+{0} w+{0}", {"ptj": 30}, r"the cut jet_pt \(20.0 against 30.0\)"),
        ],
    )
    def test_other_set_ups_are_refused_by_name(
        self, lhe_text, banner, save, sample, line, card, message
    ):
        usual = {"me_frame": "3,4", "ptj": 20}
        save(lhe_text(header=banner("generate p p > w+{0} w+{0} j j", **usual)), "a.lhe")
        save(lhe_text(header=banner(f"generate p p > {line} j j", **usual | card)), "b.lhe")
        with pytest.raises(InputError, match=f"a.lhe and .*b.lhe .*{message}"):
            sample(files="*.lhe")

    def test_a_declared_frame_cannot_contradict_the_banner(self, lhe_text, banner, save, sample):
        path = save(lhe_text(header=banner("generate p p > w+{0} w+{0} j j")))
        with pytest.raises(InputError, match="frame = 'ww', but its files say 'partonic'"):
            sample(files=path, frame="ww")

    def test_a_repeated_seed_is_noticed(self, lhe_text, save, sample):
        files = [save(lhe_text(), name) for name in ("a.lhe", "b.lhe")]
        assert "3 events repeat others" in sample(files=files).sample.notes[0]
