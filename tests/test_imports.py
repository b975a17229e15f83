import subprocess
import sys
from pathlib import Path


def test_packages_import_only_in_the_direction_of_the_data():
    command = Path(sys.executable).with_name("lint-imports"), "--no-cache"
    result = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
