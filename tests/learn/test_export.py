import json

import numpy as np
import pytest

from polvbs.learn.export import onnx_inputs
from polvbs.learn.storage import save_tagger

onnxruntime = pytest.importorskip("onnxruntime", reason="needs the extra 'onnx'")


@pytest.mark.parametrize("which", ["tagger", "fine_tuned"])
def test_onnxruntime_gives_the_taggers_scores(toy, which, request, cli, tmp_path):
    tagger, path = request.getfixturevalue(which), tmp_path / "model.onnx"
    save_tagger(tagger, tmp_path)
    assert cli("export", tmp_path, "--out", path)[0] == 0
    session = onnxruntime.InferenceSession(path)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == [*tagger.classes]
    numbers = np.random.default_rng(0).integers(2**64, size=len(toy.numbers), dtype=np.uint64)
    for part in (slice(1), slice(None)):
        events = toy.candidates.take(part), numbers[part]
        (found,) = session.run(["probabilities"], onnx_inputs(tagger, *events))
        np.testing.assert_allclose(found, tagger.scores(*events), atol=1e-5)


def test_export_overwrites_no_part_of_the_tagger(tagger, cli, tmp_path):
    save_tagger(tagger, tmp_path)
    status, _, error = cli("export", tmp_path, "--out", tmp_path / "tagger.json")
    assert status == 2
    assert "must end in .onnx" in error
