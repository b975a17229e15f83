"""Each stage's output, kept under a key of all that decided it."""

import hashlib
import json
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from filelock import FileLock, Timeout

from polvbs.core.errors import InputError
from polvbs.core.fingerprints import code_fingerprint
from polvbs.core.progress import Progress, silent
from polvbs.core.records import decode, encode

Output = TypeVar("Output")

_INDEX = "record.json"
_ENTRY = re.compile(r"[a-z]+-[0-9a-f]{32}(\.partial|\.lock)?")


@contextmanager
def locked(path: Path, progress: Progress) -> Iterator[None]:
    """Hold the lock `path`, after any other run that has it. A killed run lets go of it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write into {path.parent}: {error.strerror}.") from error
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        progress(f"Waiting for another run in {path.parent}", 0)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def key_of(*parts: Any) -> str:
    """A key for settings, other keys and arrays. Another version of polvbs gives another."""

    def content(array: np.ndarray) -> list:
        digest = hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()
        return [array.dtype.str, array.shape, digest]

    text = json.dumps([code_fingerprint(), encode(parts, content)])
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _save(output: Any, entry: Path) -> None:
    unfinished, arrays = entry.with_suffix(".partial"), 0

    def keep(array: np.ndarray) -> int:
        nonlocal arrays
        arrays += 1
        np.save(unfinished / f"{arrays}.npy", array, allow_pickle=False)
        return arrays

    for former in (unfinished, entry):
        shutil.rmtree(former, ignore_errors=True)
    unfinished.mkdir()
    try:
        (unfinished / _INDEX).write_text(json.dumps(encode(output, keep)), encoding="utf-8")
        unfinished.rename(entry)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def _load(entry: Path) -> Any:
    def fetch(number: int) -> np.ndarray:
        # Mapped, so that events need not fit in memory; what is written to them stays private.
        return np.asarray(np.load(entry / f"{number:d}.npy", "c", allow_pickle=False))

    return decode(json.loads((entry / _INDEX).read_text(encoding="utf-8")), fetch)


@dataclass
class Store:
    """A folder of finished stages. Without a folder, every stage is computed."""

    folder: Path | None = None
    progress: Progress = silent
    _used: set[str] = field(default_factory=set, init=False)

    def __call__(self, stage: str, key: str, compute: Callable[[], Output]) -> Output:
        """The output of `compute`, from the store if it holds this key."""
        if self.folder is None:
            return compute()
        entry = self.folder / f"{stage}-{key}"
        self._used.add(entry.name)
        with locked(entry.with_suffix(".lock"), self.progress):
            try:
                output = _load(entry)
            except (OSError, ValueError, EOFError):  # It is missing, or was cut short in a copy.
                pass
            else:
                self.progress(f"Reusing stored {stage}", 1)
                return output
            _save(compute(), entry)
        return _load(entry)

    def drop_unused(self) -> None:
        """Delete the stages that this run did not ask for, and nothing else."""
        for path in self.folder.iterdir() if self.folder and self.folder.is_dir() else ():
            if _ENTRY.fullmatch(path.name) and path.name not in self._used:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
