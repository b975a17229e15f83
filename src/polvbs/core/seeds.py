"""Random numbers that depend on a seed and a purpose, never on the order of the work."""

import zlib

import numpy as np


def _key(label: int | str) -> int:
    return zlib.crc32(label.encode()) if isinstance(label, str) else label


def stream(seed: int, *labels: int | str) -> np.random.Generator:
    """An independent generator for each seed and list of labels, such as a stage and a chunk."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[*map(_key, labels)]))


def mix(numbers: np.ndarray) -> np.ndarray:
    """The SplitMix64 hash of each integer. Stored models rely on it, so it never changes."""
    z = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


def folds_of(numbers: np.ndarray, seed: int, folds: int) -> np.ndarray:
    """Each event's fold, from its persistent number alone. Stored models rely on it."""
    return (uniform_of(numbers, seed, "fold") * folds).astype(np.int64)


def uniform_of(numbers: np.ndarray, seed: int, label: str) -> np.ndarray:
    """A uniform number in (0, 1) for each event number, whatever other events are present."""
    salt = mix(mix(np.array([seed], np.uint64)) ^ np.uint64(_key(label)))
    return ((mix(mix(numbers) ^ salt) >> np.uint64(12)) + 0.5) / 2.0**52
