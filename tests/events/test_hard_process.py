from itertools import combinations

import awkward as ak
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from physics import NO_CUTS, jets, outgoing

import polvbs
from polvbs import Cuts
from polvbs.events.cuts import tightest
from polvbs.events.hard_process import hard_process, passes
from polvbs.events.table import numbers_from_content


@pytest.fixture(scope="module")
def loose():
    return polvbs.generate_events(polvbs.Generation(events=3000, cuts=NO_CUTS), all_frames=False)


def cut(most):
    return st.one_of(st.just(0), st.floats(0, most))


@settings(max_examples=40)
@given(
    st.builds(
        Cuts,
        lepton_pt=cut(40), lepton_eta=st.floats(2, 9), missing_pt=cut(60), jet_pt=cut(60),
        jet_eta=st.floats(3, 9), mjj=cut(800), delta_eta_jj=cut(4), delta_r_jj=cut(4),
        delta_r_jl=cut(2.5), delta_r_ll=cut(2.5), opposite_hemispheres=st.booleans(),
    )
)  # fmt: skip
def test_cuts_agree_with_a_plain_calculation(loose, cuts):
    j, ll, nu = jets(loose), outgoing(loose, 11, 13), outgoing(loose, 12, 14)
    expected = (
        ((ll.pt >= cuts.lepton_pt) & (abs(ll.eta) <= cuts.lepton_eta)).all(axis=1)
        & ((j.pt >= cuts.jet_pt) & (abs(j.eta) <= cuts.jet_eta)).all(axis=1)
        & ((nu[:, 0] + nu[:, 1]).pt >= cuts.missing_pt)
        & ((j[:, 0] + j[:, 1]).mass >= cuts.mjj)
        & (abs(j[:, 0].eta - j[:, 1].eta) >= cuts.delta_eta_jj)
        & ((j[:, 0].eta * j[:, 1].eta < 0) | (not cuts.opposite_hemispheres))
    )
    distances = cuts.delta_r_ll, cuts.delta_r_jl, cuts.delta_r_jj
    for (a, a_is_jet), (b, b_is_jet) in combinations(
        [(ll[:, 0], 0), (ll[:, 1], 0), (j[:, 0], 1), (j[:, 1], 1)], 2
    ):
        expected &= a.deltaR(b) >= distances[a_is_jet + b_is_jet]
    assert np.array_equal(passes(loose, cuts), expected)


def test_the_tightest_cuts_pass_what_all_pass(loose):
    first, second = Cuts(mjj=700, jet_eta=4), Cuts(mjj=300, lepton_eta=2, opposite_hemispheres=True)
    both = passes(loose, first) & passes(loose, second)
    assert np.array_equal(passes(loose, tightest([first, second])), both)


@pytest.mark.parametrize("name", ["ssww_unpolarised", "semileptonic"])
def test_madgraph_events_pass_their_own_banner(shared, name):
    events = polvbs.read(shared / f"reference/madgraph/{name}.lhe.gz")
    assert passes(events, events.sample.cuts).all()


def test_the_order_of_particles_changes_neither_number_nor_beams(loose):
    backwards = loose.with_columns(particles=loose["particles"][:, ::-1])
    assert np.array_equal(numbers_from_content(backwards["particles"]), loose.column("number"))
    assert np.array_equal(
        hard_process(backwards).momenta[:, :2], hard_process(loose).momenta[:, :2]
    )
    assert len(set(ak.to_list(loose["number"]))) == len(loose)
