"""Templates as ROOT histograms, named as CMS Combine names them, and its datacard."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import uproot
from uproot.writing.identify import to_TAxis, to_TH1x

from polvbs.core.errors import InputError
from polvbs.fit.likelihood import GREATEST_STRENGTH
from polvbs.fit.templates import Templates

MARK = "polvbs templates"
OBSERVED = "data_obs"
_SIDES = ("Up", "Down")
_RAISED, _PEDESTAL = "raised", "pedestal"


def _plain(names: Iterable[str]) -> dict[str, str]:
    """For each name, a different one of letters, digits and underscores."""
    plain: dict[str, str] = {}
    for name in dict.fromkeys(names):
        word = re.sub(r"\W", "_", name, flags=re.ASCII)
        word = word if word[:1].isalpha() else f"x{word}"
        while word in plain.values():
            word += "_"
        plain[name] = word
    return plain


def _names(channels: Sequence[Templates]) -> dict[str, str]:
    return _plain(
        name
        for c in channels
        for name in (*c.yields, c.name, *c.free.values(), *(n for n, _ in (*c.rates, *c.shifts)))
    )


def _pedestals(channel: Templates) -> dict[str, np.ndarray]:
    """For each process that is negative anywhere, what lifts it and its variations above 0."""
    lowest = dict(channel.yields)
    for (_, process), shift in channel.shifts.items():
        lowest[process] = np.minimum(lowest[process], channel.yields[process] + shift.min(axis=0))
    return {
        p: np.full(len(least), -2 * least.min()) for p, least in lowest.items() if least.min() < 0
    }


def _histogram(values: np.ndarray, errors: np.ndarray | None = None) -> Any:
    axis, total = to_TAxis("xaxis", "Bin", len(values), 0, len(values)), float(values.sum())
    variances = np.pad(0 * values if errors is None else errors**2, 1)
    contents = np.pad(values, 1).astype(">f8")
    return to_TH1x(None, "", contents, total, total, variances.sum(), 0, 0, variances, axis)


def write_histograms(channels: Sequence[Templates], path: Path) -> None:
    """A folder for each channel, with `PROCESS`, `PROCESS_NAMEUp`, `PROCESS_NAMEDown` and data.

    Combine takes no negative template, so each also stands in `raised`, above its `pedestal`.
    """
    plain = _names(channels)
    with uproot.recreate(path) as file:
        for channel in channels:
            folder, errors, pedestals = plain[channel.name], channel.errors(), _pedestals(channel)
            observed = channel.total() if channel.observed is None else channel.observed
            found = {OBSERVED: _histogram(observed, np.sqrt(observed))}
            for process, yields in channel.yields.items():
                word, levels = plain[process], {"": yields}
                if process in pedestals:
                    levels[f"{_RAISED}/"] = yields + pedestals[process]
                    found[f"{_PEDESTAL}/{word}"] = _histogram(pedestals[process])
                for place, level in levels.items():
                    found[place + word] = _histogram(level, errors[process])
                    found |= {
                        f"{place}{word}_{plain[name]}{side}": _histogram(level + change)
                        for (name, owner), shift in channel.shifts.items()
                        if owner == process
                        for side, change in zip(_SIDES, shift, strict=True)
                    }
            file.update({f"{folder}/{name}": histogram for name, histogram in found.items()})
        file["made_by"] = MARK


def _card_rows(channels: Sequence[Templates], file: str) -> Iterator[Sequence[str]]:
    plain, columns = _names(channels), []
    yield "shapes", "*", "*", file, "$CHANNEL/$PROCESS", "$CHANNEL/$PROCESS_$SYSTEMATIC"
    for channel in channels:
        folder, pedestals = plain[channel.name], _pedestals(channel)
        for process in (p for p, y in channel.yields.items() if y.any()):
            word = plain[process]
            columns.append((channel, process, word))
            if process in pedestals:
                raised, lowering = f"{folder}/{_RAISED}/{word}", f"{word}_{_PEDESTAL}"
                columns.append((channel, process, lowering))
                yield "shapes", word, folder, file, raised, f"{raised}_$SYSTEMATIC"
                yield "shapes", lowering, folder, file, f"{folder}/{_PEDESTAL}/{word}"
    yield "bin", *(plain[channel.name] for channel in channels)
    yield "observation", *("-1" for _ in channels)
    words = list(dict.fromkeys(word for *_, word in columns))
    signals = [word for word in words if word in ("LL", f"LL_{_PEDESTAL}")]
    numbers = {
        word: -signals.index(word) if word in signals else 1 + words.index(word) for word in words
    }
    yield "bin", *(plain[channel.name] for channel, *_ in columns)
    yield "process", *(word for *_, word in columns)
    yield "process", *(str(numbers[word]) for *_, word in columns)
    yield "rate", *("-1" for _ in columns)
    for name in dict.fromkeys(name for channel in channels for name, _ in channel.rates):
        rates = (channel.rates.get((name, process)) for channel, process, _ in columns)
        yield plain[name], "lnN", *(f"{r[1]:.6g}/{r[0]:.6g}" if r else "-" for r in rates)
    for name in dict.fromkeys(name for channel in channels for name, _ in channel.shifts):
        shaped = ((name, p) in channel.shifts and word == plain[p] for channel, p, word in columns)
        yield plain[name], "shape", *("1" if present else "-" for present in shaped)
    for channel, process, word in columns:
        place = "rateParam", plain[channel.name], word
        if process in channel.free and process != "LL":
            yield plain[channel.free[process]], *place, "1", f"[0,{GREATEST_STRENGTH:g}]"
        if word != plain[process]:
            yield "minus", *place, "-1"
    if any(word != plain[process] for _, process, word in columns):
        yield "nuisance", "edit", "freeze", "minus"
    for channel in channels:
        if channel.covariance:
            yield plain[channel.name], "autoMCStats", "0", "1"


def datacard(channels: Sequence[Templates], file: str) -> str:
    """The card for the histograms in `file`. LL is the signal, whose strength Combine calls r."""
    rows = map("  ".join, _card_rows(channels, file))
    return "\n".join([f"# {MARK}", "imax *", "jmax *", "kmax *", *rows]) + "\n"


def _open(path: Path) -> Any:
    try:
        return uproot.open({path: None}, handler=uproot.MemmapSource)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as a ROOT file: {error}".splitlines()[0]) from None


def _contents(file: Any, key: str, path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Edges, values and variances. The outer bins take the underflow and the overflow."""
    histogram = file[key]
    sums = np.array([histogram.values(flow=True), histogram.variances(flow=True)], float)
    if not np.isfinite(sums).all():
        place = np.isfinite(sums).all(axis=0).argmin()
        raise InputError(f"Bin {place} of '{key}' in {path} is not a finite number.")
    sums[:, 1] += sums[:, 0]
    sums[:, -2] += sums[:, -1]
    return histogram.axis().edges(), sums[0, 1:-1], np.abs(sums[1, 1:-1])


def _keys(file: Any) -> list[str]:
    return file.keys(cycle=False, filter_classname="TH1?")


def read_histogram(path: Path, key: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The edges, values and variances of one histogram."""
    with _open(path) as file:
        if key not in (keys := _keys(file)):
            held = ", ".join(keys[:20]) or "none"
            raise InputError(f"{path} has no one-dimensional histogram '{key}'; it has {held}.")
        return _contents(file, key, path)


def _folder(file: Any, keys: dict[str, str], name: str, path: Path) -> Templates:
    found = {word: _contents(file, key, path) for word, key in keys.items()}
    first = next(iter(found))
    for word, (edges, *_) in found.items():
        if not np.array_equal(edges, found[first][0]):
            raise InputError(f"'{keys[word]}' and '{keys[first]}' in {path} have different bins.")
    observed = found.pop(OBSERVED)[1] if OBSERVED in found else None
    yields = {word: values for word, (_, values, _) in found.items() if not word.endswith(_SIDES)}
    shifts = {}
    for word in [word for word in found if word not in yields]:
        stem = word.removesuffix("Up").removesuffix("Down")
        process = max((p for p in yields if stem.startswith(f"{p}_")), key=len, default=None)
        if process is None or not all(stem + side in found for side in _SIDES):
            raise InputError(
                f"'{keys[word]}' in {path} is a variation, so it needs its process, and both "
                f"{stem}Up and {stem}Down."
            )
        sides = np.array([found[stem + side][1] for side in _SIDES])
        shifts[stem[len(process) + 1 :], process] = sides - yields[process]
    covariance = {(process, process): found[process][2] for process in yields}
    return Templates(yields, covariance, shifts, observed=observed, name=name)


def read_histograms(path: Path) -> list[Templates]:
    """The channels in a file like that of `write_histograms`. One channel needs no folder."""
    folders: dict[str, dict[str, str]] = {}
    with _open(path) as file:
        for key in _keys(file):
            folder, _, word = key.rpartition("/")
            if "/" not in folder:
                folders.setdefault(folder, {})[word] = key
        return [_folder(file, keys, name or path.stem, path) for name, keys in folders.items()]


def holds_histograms(path: Path) -> bool:
    """Whether it is a ROOT file with histograms and no events."""
    if path.suffix.lower() != ".root":
        return False
    with _open(path) as file:
        return bool(_keys(file)) and not file.keys(filter_classname=["TTree", "*RNTuple"])
