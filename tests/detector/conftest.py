import shutil

import pytest

import polvbs


@pytest.fixture
def program(tmp_path_factory, monkeypatch):
    kept = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("polvbs.detector.chain.cache_folder", lambda: kept)
    found = shutil.which("DelphesPythia8")
    if found is None:
        pytest.skip("needs DelphesPythia8 on PATH (conda-forge: delphes, pythia8)")
    return found


@pytest.fixture(scope="session")
def generated():
    return polvbs.generate_events(polvbs.Generation(events=3000), seed=5, all_frames=False)
