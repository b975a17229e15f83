"""Named weights to columns: the parts of the weight, and the `weights` record."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from polvbs.events.table import PARTS, Sample
from polvbs.io.assembly import records


def weight_columns(
    weight: np.ndarray, named: Mapping[str, np.ndarray], sample: Sample
) -> tuple[dict[str, Any], Sample]:
    """The columns that named weights give, and the sample with the frame of its parts."""
    columns: dict[str, Any] = {f"w_{p}": named[f"w_{p}"] for p in PARTS if f"w_{p}" in named}
    if rest := {name: values for name, values in named.items() if name not in columns}:
        columns["weights"] = records(rest)
    return columns, sample
