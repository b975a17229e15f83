"""A study's sample, of any number of files, as one table with the right normalisation."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from polvbs.core.chunks import Mapper
from polvbs.core.errors import InputError
from polvbs.core.progress import Progress, silent
from polvbs.events.table import Events
from polvbs.io import delphes
from polvbs.io.assembly import RECONSTRUCTED, leaf_names, marking_last, noted
from polvbs.io.decoding import Decoder, open_table
from polvbs.io.expressions import listing
from polvbs.io.luminosity import read_mask
from polvbs.io.naming import collections_in
from polvbs.io.normalisation import Run, combined
from polvbs.io.reading import gathered, read
from polvbs.io.settings import Shift, Side, Source, expand


def _names(path: Path, source: Source) -> list[str]:
    if table := open_table(path, source.tree):
        with closing(table):
            return table.names
    return []


def _file_chunks(
    decoder: Decoder, source: Source, path: Path, lhe: Path | None
) -> Iterator[Events]:
    if lhe is None:
        return decoder.file(path)
    columns = source.columns | delphes.join_columns(path, _names(path, source))
    joining = replace(
        decoder, layout=source.model_copy(update={"columns": columns, "truth": False})
    )
    partners = read(lhe, allow_cut_off=source.allow_cut_off, frame=source.frame)
    return delphes.joined(joining.file(path), partners, path, lhe)


def _whole_file(
    decoder: Decoder, source: Source, files: tuple[Path, Path | None]
) -> tuple[list[Events], Counter[str]]:
    own = replace(decoder, dropped=Counter())
    return list(_file_chunks(own, source, *files)), own.dropped


def _each_file(
    decoder: Decoder, source: Source, files: list[tuple[Path, Path | None]], mapper: Mapper | None
) -> Iterator[Iterable[Events]]:
    """Each file's chunks: as a stream, or read whole and side by side where there is a mapper."""
    if mapper is None or len(files) == 1:
        yield from (_file_chunks(decoder, source, *pair) for pair in files)
        return
    for chunks, dropped in mapper(partial(_whole_file, decoder, source), files):
        decoder.dropped.update(dropped)
        yield chunks


def _all_files(
    decoder: Decoder, source: Source, folder: Path, progress: Progress, mapper: Mapper | None
) -> Iterator[Events]:
    """The chunks of all files. The last has the sample that they make together."""
    paths = source.paths(folder)
    partners = expand(source.lhe, folder) if source.lhe else [None] * len(paths)
    if len(partners) != len(paths):
        raise InputError(
            f"The sample '{source.label}' has {len(paths)} files but {len(partners)} LHE files; "
            "each needs its own, in the same order."
        )
    runs: list[Run] = []
    first: tuple[Path, set[str]] | None = None
    files = _each_file(decoder, source, list(zip(paths, partners, strict=True)), mapper)
    for path, chunks in zip(paths, files, strict=True):
        progress(f"Reading {source.label}", len(runs) / len(paths))
        count = 0
        for chunk, last in marking_last(chunks):
            events, count = decoder.declared(chunk), count + len(chunk)
            if len(events):
                first = first or (path, set(leaf_names(events.data)))
                if odd := first[1] ^ set(leaf_names(events.data)):
                    raise InputError(
                        f"{first[0]} and {path} cannot be one sample: only one of them gives "
                        f"{listing(sorted(odd), 5)}."
                    )
            if last:
                runs.append(Run(str(path), count, events.sample))
            yield Events(events.data, combined(runs)) if len(runs) == len(paths) else events
    progress(f"Reading {source.label}", 1)


def _without_duplicates(
    chunks: Iterable[Events], decoder: Decoder, wanted: bool | None
) -> Iterator[Events]:
    seen = np.empty(0, np.uint64)
    for events in chunks:
        if not (events.sample.is_data if wanted is None else wanted) or not len(events):
            yield events
            continue
        numbers, first = np.unique(events.column("number"), return_index=True)
        places = np.searchsorted(seen, numbers)
        new = places == np.searchsorted(seen, numbers, "right")
        seen = np.insert(seen, places[new], numbers[new])
        if not events.sample.is_data and new.sum() < len(events):
            raise InputError(
                f"{events['file'][0]} repeats simulated events. Leaving them out would change the "
                "normalisation; leave out the repeated file instead."
            )
        decoder.dropped["events are duplicates, and are left out"] += len(events) - int(new.sum())
        yield events[np.sort(first[new])]


def source_chunks(
    source: Source,
    folder: Path,
    variation: tuple[str, Side] | None = None,
    progress: Progress = silent,
    mapper: Mapper | None = None,
) -> Iterator[Events]:
    """The events of a sample, in bounded memory unless a `mapper` reads its files.

    The last chunk's sample is final.
    """
    if variation and variation[0] not in source.variations:
        raise InputError(f"The sample '{source.label}' has no variation '{variation[0]}'.")
    shift = getattr(source.variations[variation[0]], variation[1]) if variation else Shift()
    mask = read_mask(folder / source.luminosity_mask) if source.luminosity_mask else None
    decoder = Decoder(source, shift, mask)
    chunks = _all_files(decoder, source, folder, progress, mapper)
    return map(decoder.finished, _without_duplicates(chunks, decoder, source.remove_duplicates))


def _check_usable(events: Events, source: Source, path: Path) -> None:
    lacking = [name for name in RECONSTRUCTED if name not in events]
    if len(events) and lacking and (len(lacking) < 3 or "particles" not in events):
        raise InputError(
            f"The sample '{source.label}' has no {', '.join(lacking)}: it needs leptons, jets and "
            f"met, or only the hard process. {path} has "
            f"{listing(collections_in(_names(path, source) or events.data.fields))}. Map them in "
            f"the study; `polvbs inspect {path}` prints a map to start from."
        )
    if "w_interference" in events and len(events) >= 100:
        share = events.column("w_interference").sum() / (events.column("weight").sum() or 1)
        if abs(share) > 0.5:
            raise InputError(
                f"The polarisation weights of '{source.label}' leave {share:.0%} of its weight "
                "unexplained, so they are not in the unit of that weight."
            )


def read_source(
    source: Source,
    folder: Path,
    variation: tuple[str, Side] | None = None,
    mapper: Mapper | None = None,
) -> Events:
    """All the events of a study's sample, with what was dropped counted in `sample.notes`."""
    events = gathered(source_chunks(source, folder, variation, mapper=mapper))
    _check_usable(events, source, source.paths(folder)[0])
    repeats = len(events) - len(np.unique(events.column("number"), return_counts=True)[0])
    if repeats > 0.001 * len(events) and not events.sample.is_data:
        return noted(events, f"{repeats} events repeat others. Did two jobs use the same seed?")
    return events
