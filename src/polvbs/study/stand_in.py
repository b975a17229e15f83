"""The stand-in for non-prompt leptons, which no generator here can make.

It is QCD-induced WW with a softer second lepton, scaled to the yield and the uncertainty of CMS's
signal region (arXiv:2009.09429).
"""

import numpy as np

from polvbs.events.observables import LEPTON2, Candidates
from polvbs.events.selection import Selection

NAME = "nonprompt"
CMS_REGION = Selection(lepton_eta=2.5, mll=20, mjj=500)
CMS_FB, CMS_UNCERTAINTY = 213.7 / 137, 52.3 / 213.7
POWER, POWER_UNCERTAINTY = 2.0, 0.5


def softening(candidates: Candidates, power: float = POWER) -> np.ndarray:
    """The factor on each event's weight."""
    return (candidates.pt[:, LEPTON2].astype(float) / CMS_REGION.lepton_pt) ** -power
