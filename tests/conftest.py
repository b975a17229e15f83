from pathlib import Path

import pytest
from hypothesis import settings

from polvbs.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of reference and public files beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference files in ../shared")
    return folder


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process: `cli("inspect", path)` gives (status, out, err)."""

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["polvbs", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return (stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def reference_pdfs(shared, monkeypatch):
    """Make the PDF sets of the reference samples available."""
    monkeypatch.setenv("LHAPDF_DATA_PATH", str(shared / "reference/pdf"))
