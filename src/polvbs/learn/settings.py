"""The study's `[tagger]` table, and the recipe that a trained tagger keeps."""

import numpy as np
from pydantic import Field

from polvbs.core.seeds import uniform_of
from polvbs.core.settings import Settings
from polvbs.detector.settings import Detector
from polvbs.events.frames import Frame
from polvbs.events.selection import Selection


class Training(Settings):
    """The network that tells LL, LT and TT apart, and its training."""

    folds: int = Field(default=2, ge=2, le=20)
    """Networks to train. Each scores one fold of the events and learns from the others."""
    width: int = Field(default=128, ge=1, le=2048)
    """Units in each hidden layer."""
    depth: int = Field(default=4, ge=1, le=16)
    """Hidden layers."""
    steps: int = Field(default=4000, ge=1)
    """Most optimiser steps for each network."""
    epochs: int = Field(default=20, ge=1)
    """Most passes over the training events, which ends a small sample's training sooner."""
    learning_rate: float = Field(default=0.005, gt=0, le=1)
    """The peak of the learning rate."""


class Recipe(Settings):
    """All that decides an event's score, but for the networks' weights."""

    frame: Frame
    seed: int = Field(ge=0, lt=2**63)
    """Of the folds and the detector response."""
    detector: Detector
    selection: Selection
    training: Training

    def fold_of(self, numbers: np.ndarray) -> np.ndarray:
        """Each event's fold, from its persistent number alone."""
        return (uniform_of(numbers, self.seed, "fold") * self.training.folds).astype(int)
