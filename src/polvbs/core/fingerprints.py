"""Hashes that change whenever the code, or a file's content, does."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = ("jax", "lightgbm", "numba", "numpy", "optax", "scikit-learn", "scipy")


def file_fingerprint(path: Path) -> str:
    """Of the content alone, so that it is the same on every machine."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def code_fingerprint() -> str:
    """Of polvbs' source and data, and of the versions of the libraries that compute its numbers."""
    files = (p for p in _PACKAGE.rglob("*") if p.is_file() and "__pycache__" not in p.parts)
    ours = sorted((p.relative_to(_PACKAGE).as_posix(), file_fingerprint(p)) for p in files)
    return hashlib.sha256(repr((ours, [*map(version, _LIBRARIES)])).encode()).hexdigest()
