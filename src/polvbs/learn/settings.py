"""The study's `[tagger]` table."""

from pydantic import Field

from polvbs.core.settings import Settings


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
