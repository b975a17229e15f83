"""A tagger's folder: `tagger.json`, which holds the recipe and names an `.npz` of weights."""

import hashlib
import io
import json
import re
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import numpy as np

from polvbs.core.errors import InputError
from polvbs.core.settings import parse
from polvbs.core.storage import atomic_path, check_stamp, read_text, stamp
from polvbs.learn.network import CLASSES, Network
from polvbs.learn.settings import Recipe
from polvbs.learn.tagger import Tagger

_FORMAT_VERSION = 1
_INDEX = "tagger.json"
_FOLD_RULE = "floor(folds * polvbs.core.seeds.uniform_of(number, seed, 'fold'))"


def _weights_name(content: bytes) -> str:
    # Named by content, so that replacing the index switches from one whole tagger to the next.
    return f"weights-{hashlib.sha256(content).hexdigest()[:16]}.npz"


def _read_index(folder: Path) -> dict[str, Any]:
    path = folder / _INDEX
    if not path.is_file():
        raise InputError(f"{folder} is not a tagger's folder: it has no {_INDEX}.")
    try:
        index = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not a polvbs tagger file: {error}.") from error
    check_stamp(index if isinstance(index, dict) else {}, "tagger", _FORMAT_VERSION, path)
    if not isinstance(index.get("recipe"), dict):
        raise InputError(f"{path} is damaged: it has no recipe.")
    if not re.fullmatch(r"weights-\w+\.npz", str(index.get("weights"))):
        raise InputError(f"{path} is damaged: it names no file of weights.")
    return index


def check_tagger_folder(folder: Path) -> Path | None:
    """Refuse a place where saving would replace something else. Gives a former tagger's weights."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; a tagger needs a folder.")
    return folder / _read_index(folder)["weights"] if (folder / _INDEX).exists() else None


def save_tagger(tagger: Tagger, folder: Path | str) -> None:
    """Write the tagger into `folder`, in place of any tagger there."""
    folder = Path(folder)
    former = check_tagger_folder(folder)
    arrays: dict[str, Any] = {
        f"fold{fold}_{name}": np.asarray(array)
        for fold, network in enumerate(tagger.networks)
        for name, array in network.arrays().items()
    }
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    weights = folder / _weights_name(buffer.getvalue())
    index = stamp("tagger", _FORMAT_VERSION) | {
        "classes": CLASSES,
        "fold_rule": _FOLD_RULE,
        "weights": weights.name,
        "recipe": tagger.recipe.model_dump(mode="json"),
    }
    with atomic_path(weights) as partial:
        partial.write_bytes(buffer.getvalue())
    with atomic_path(folder / _INDEX) as partial:
        partial.write_text(json.dumps(index, indent=2) + "\n", encoding="utf-8")
    if former and former != weights:
        former.unlink(missing_ok=True)


def load_tagger(folder: Path | str) -> Tagger:
    """The tagger that `polvbs run`, `polvbs train` or `save_tagger` wrote into `folder`."""
    folder = Path(folder)
    index = _read_index(folder)
    recipe = parse(Recipe, index["recipe"], str(folder / _INDEX))
    path = folder / index["weights"]
    if not path.is_file() or _weights_name(path.read_bytes()) != path.name:
        raise InputError(f"{path} is missing or damaged; train the tagger again.")
    size = recipe.training.width, recipe.training.depth
    blank = eqx.filter_eval_shape(lambda: Network.fresh(*size, jax.random.key(0)))
    shapes = {
        f"fold{fold}_{name}": array.shape
        for fold in range(recipe.training.folds)
        for name, array in blank.arrays().items()
    }
    with np.load(path, allow_pickle=False) as archive:
        stored = dict(archive)
    if {name: array.shape for name, array in stored.items()} != shapes:
        raise InputError(f"{path} does not hold the networks that {_INDEX} describes.")
    networks = (
        eqx.tree_at(
            lambda network: list(network.arrays().values()),
            blank,
            [jax.device_put(stored[f"fold{fold}_{name}"]) for name in blank.arrays()],
        )
        for fold in range(recipe.training.folds)
    )
    return Tagger(recipe, tuple(networks))
