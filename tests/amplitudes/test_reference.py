"""Squared amplitudes against MadGraph's at fixed points."""

import json

import numpy as np
import pytest

import polvbs
from polvbs.amplitudes.recursion import Decay
from polvbs.amplitudes.resonant import Resonant
from polvbs.amplitudes.subprocesses import Subprocess
from polvbs.events.frames import FRAMES

PROCESSES = (
    "ss_uu ss_uc ss_udx ss_udx_s ss_dxdx ss_minus ss_ee qcd_uu all_uu semi_ss semi_os wz_ew wz_qcd"
)
ORDERS = {"QCD=0": "ew", "QED=4": "qcd", "QED=6": "all"}


@pytest.mark.parametrize("name", PROCESSES.split())
def test_full_amplitudes(shared, name):
    folder = shared / "reference/amplitudes"
    reference = json.loads((folder / "full.json").read_text())[name]
    found = polvbs.matrix_element(
        reference["pdg_ids"],
        reference["momenta"],
        card=folder / "param_card.dat",
        order=ORDERS[reference["process"].split()[-1]],
    )
    np.testing.assert_allclose(found, reference["me2"], rtol=1e-7)


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("projected", [False, True])
@pytest.mark.parametrize("helicities", [(), ("mp",)], ids=["from T", "from left and right"])
def test_polarised_amplitudes(shared, frame, projected, helicities):
    reference = json.loads((shared / "reference/amplitudes/resonant.json").read_text())
    process = Subprocess(
        tuple(reference["pdg_ids"]), (Decay(24, 2, 3, True), Decay(24, 4, 5, True))
    )
    momenta = np.array(reference["momenta"])
    found = Resonant([process], polvbs.Parameters(), "ew", projected).squared(
        np.zeros(len(momenta), int), momenta, 0.0, ("XX", "00", "TT", "0T", *helicities), frame
    )
    expected = [reference["me2"][frame][state] for state in ("XX", "LL", "TT", "LT")]
    np.testing.assert_allclose(found.T[:4], expected, rtol=1e-7)
