import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


def test_the_wheel_runs_outside_the_checkout_and_writes_nothing_into_itself(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site := tmp_path / "site")

    def files(folder):
        found = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
        return {path.relative_to(folder) for path in found if path.is_file()}

    assert files(site / "polvbs") == files(ROOT / "src/polvbs")
    before = set(site.rglob("*"))
    code = (
        "import polvbs; events = polvbs.generate_events(polvbs.Generation(events=100));"
        "polvbs.init_study(); print(polvbs.__file__, len(polvbs.simulate(events)))"
    )
    environment = os.environ | {"PYTHONPATH": str(site)}
    said = subprocess.check_output([sys.executable, "-Bc", code], cwd=tmp_path, env=environment)
    assert said.decode().split() == [str(site / "polvbs/__init__.py"), "100"]
    assert set(site.rglob("*")) == before
