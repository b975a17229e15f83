"""Write made-up ntuples in MeV, for the tutorial docs/tutorials/ntuples.md.

signal.root is simulation with its hard process, fakes.root a background's histogram, and data.root
pseudo-data for 3000/fb: other signal events, a few more of which stand for that background.
"""

import awkward as ak
import numpy as np
import uproot

import polvbs

LUMINOSITY, MEV = 3000, 1000
FAKES, MJJ_EDGES = np.array([400.0, 200.0, 60.0]), np.array([850.0, 1300.0, 2000.0, 14000.0])


def write(path: str, array: ak.Array, run: int, **more: ak.Array) -> None:
    def objects(name: str, **own: ak.Array) -> ak.Array:
        p = array[name]
        return ak.zip({"pt": MEV * p.pt, "eta": p.eta, "phi": p.phi, "e": MEV * p.E} | own)

    branches = more | {
        "runNumber": np.full(len(array), run),
        "eventNumber": np.arange(len(array)),
        "passTrigger": ak.any(array.leptons.pt > 27, axis=1),
        "lep": objects("leptons", id=array.leptons.pdg),
        "akt4": objects("jets", bScore=np.where(array.jets.btag, 5.0, -1.0)),
        "etmiss": MEV * array.met.pt,
        "etmissPhi": array.met.phi,
    }
    with uproot.recreate(path) as file:
        types = {name: ak.Array(values).type.content for name, values in branches.items()}
        file.mktree("physics", types).extend(branches)


def main() -> None:
    settings = polvbs.Generation(events=160_000, cuts={"mjj": 500, "jet_pt": 30})
    events = polvbs.generate_events(settings, all_frames=False)
    events = polvbs.simulate(events, polvbs.Detector(response="fast_atlas"))
    simulated, others = (polvbs.to_awkward(events[start::2]) for start in (0, 1))
    p = simulated.particles
    truth = {axis: MEV * p[axis] for axis in ("px", "py", "pz")} | {"id": p.pdg, "status": p.status}
    write("signal.root", simulated, 1, mcWeight=simulated.weight, truth=ak.zip(truth))

    random = np.random.default_rng(1)
    expected = 2 * LUMINOSITY * np.array(others.weight)
    leptons = ak.pad_none(
        others.leptons[(others.leptons.pt > 20) & (abs(others.leptons.eta) < 2.4)], 2
    )
    jets = ak.pad_none(others.jets[(others.jets.pt > 50) & (abs(others.jets.eta) < 4.7)], 2)
    mjj = np.array(ak.fill_none((jets[:, 0] + jets[:, 1]).mass, 0))
    selected = ak.fill_none(
        (leptons[:, 1].pt > 0) & (abs(jets[:, 0].eta - jets[:, 1].eta) > 2.5), False
    )
    for fakes, low, high in zip(FAKES, MJJ_EDGES, MJJ_EDGES[1:], strict=False):
        inside = np.array(selected) & (low < mjj) & (mjj < high)
        expected[inside] *= 1 + fakes / expected[inside].sum()
    write("data.root", others[np.repeat(np.arange(len(others)), random.poisson(expected))], 2)
    with uproot.recreate("fakes.root") as file:
        file["mjj"] = FAKES, MJJ_EDGES
    print(f"The signal's cross section is {events.sample.cross_section_fb:.3g} fb.")


if __name__ == "__main__":
    main()
