import json

import pytest

from polvbs.io.reading import read


@pytest.fixture(scope="session")
def madgraph(shared):
    """MadGraph's same-sign samples, by polarisation."""
    folder = shared / "reference/madgraph"
    return {
        name: read(folder / f"ssww_{name}.lhe.gz") for name in ("LL", "LT", "TT", "unpolarised")
    }


@pytest.fixture
def study_file(tmp_path):
    """Write a study from lines of TOML and one table of keys for each sample."""

    def write(*lines, samples=()):
        for sample in samples:
            lines += (
                "[[samples]]",
                *(f"{k} = {json.dumps(v, default=str)}" for k, v in sample.items()),
            )
        path = tmp_path / "study.toml"
        path.write_text("\n".join(lines), encoding="utf-8")
        return path

    return write
