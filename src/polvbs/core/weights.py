"""What a set of weights is worth."""

import numpy as np


def effective_count(weights: np.ndarray) -> float:
    """(Σw)² / Σw²: as many events of equal weight would be as precise."""
    return float(weights.sum() ** 2 / np.square(weights).sum())
