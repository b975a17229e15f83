"""A response that a release wrote must give the same objects in every later one."""

from pathlib import Path

import awkward as ak
import numpy as np

import polvbs

FORMAT_1 = Path(__file__).with_name("format_1")


def test_a_response_of_format_1_keeps_its_objects():
    detector = polvbs.Detector(response="fast", file=str(FORMAT_1 / "response.npz"))
    events = polvbs.simulate(polvbs.read(FORMAT_1 / "events.lhe"), detector)
    expected = {
        "leptons": [51.41, 49.51, 79.84, 25.8, 35.63],
        "jets": [111.9, 72.2, 327.23, 61.27, 130.22, 91.42],
        "met": [74.81, 228.3, 163.28],
    }
    for kind, pt in expected.items():
        np.testing.assert_allclose(ak.ravel(events[kind]["pt"]), pt, atol=0.01)
