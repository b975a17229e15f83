import awkward as ak
import numpy as np
import pytest
import uproot

import polvbs


@pytest.fixture(scope="module")
def events():
    return polvbs.simulate(polvbs.generate_events(polvbs.Generation(events=400), all_frames=False))


@pytest.mark.parametrize("suffix", [".root", ".parquet", ".csv", ".lhe"])
def test_a_friend_has_a_row_for_every_event_of_every_file(events, tagger, tmp_path, suffix):
    """The sample drops the ends of the first file, all of the second and none of the third."""
    numbered = events.with_columns(scale=np.arange(400.0) + 100)
    for name, part in zip("abc", (slice(150), slice(150, 200), slice(200, None)), strict=True):
        polvbs.write(numbered[part], tmp_path / f"{name}{suffix}")
    study = tmp_path / "study.toml"
    study.write_text(
        f'[[samples]]\nfiles = "?{suffix}"\nselect = "110 < scale < 230 or scale > 299"'
    )
    polvbs.save_tagger(tagger, tmp_path / "tagger")
    for name, friend in (("friend.root", True), ("scores.parquet", False)):
        polvbs.predict_file(tmp_path / "tagger", study, tmp_path / name, friend=friend)

    scores = polvbs.read(tmp_path / "scores.parquet")
    with uproot.open(tmp_path / "friend.root") as file:
        rows = file["Events"].arrays()
    assert ak.to_list(rows["event"]) == [*range(150), *range(50), *range(200)]
    at = scores.column("scale").astype(int) - 100
    assert 20 < len(at) < 200
    np.testing.assert_array_equal(np.flatnonzero(rows["passed"]), at)
    np.testing.assert_array_equal(rows["p_LL"][at], scores.column("p_LL"))
    assert np.isnan(np.delete(np.asarray(rows["p_TT"]), at)).all()
    assert polvbs.inspect(tmp_path / "friend.root").events == 400


def test_a_friend_of_events_that_all_fail(events, tagger, cli, tmp_path):
    polvbs.write(events[np.asarray(ak.num(events["leptons"])) < 2][:30], tmp_path / "in.root")
    polvbs.save_tagger(tagger, tmp_path / "tagger")
    out = tmp_path / "out.parquet"
    status, said, _ = cli(
        "predict", tmp_path / "tagger", tmp_path / "in.root", "--friend", "--out", out
    )
    assert (status, "0 of 30 events" in said) == (0, True)
    assert polvbs.read(out).column("passed").tolist() == [False] * 30
