"""The bytes of a user's file, unzipped if need be, and the kind of file that they make."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, cast

from isal import igzip, isal_zlib

from polvbs.core.errors import InputError

Kind = Literal["lhe", "hepmc", "root", "parquet", "csv"]


class CutOffError(InputError):
    """A file ends early. What came before the end is sound."""


def is_gzipped(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(2) == b"\x1f\x8b"
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def open_bytes(path: Path) -> io.BufferedIOBase:
    return igzip.open(path) if is_gzipped(path) else cast(io.BufferedIOBase, path.open("rb"))


def blocks(path: Path, size: int) -> Iterator[bytes]:
    """The content in blocks of about `size`. A cut-off gzip stream yields all it has, first."""
    with open_bytes(path) as file:
        offset = 0
        while True:
            pieces: list[bytes] = []
            start = offset
            try:
                while offset - start < size and (piece := file.read1(min(size, 1 << 20))):
                    pieces.append(piece)
                    offset += len(piece)
            except EOFError:
                yield b"".join(pieces)
                raise CutOffError(f"{path} is cut off: its gzip stream ends early.") from None
            except (igzip.BadGzipFile, isal_zlib.error) as error:
                raise InputError(
                    f"{path} is corrupt: its gzip stream fails after {offset} bytes ({error})."
                ) from error
            if not pieces:
                return
            yield b"".join(pieces)


def line_at(path: Path, offset: int) -> int:
    """The number, from 1, of the line that holds byte `offset` of the content."""
    line = 1
    for block in blocks(path, 1 << 22):
        line += block.count(b"\n", 0, offset)
        offset -= len(block)
        if offset <= 0:
            break
    return line


def kind_of(path: Path) -> Kind:
    """The kind of a file, from its first bytes."""
    head = next(blocks(path, 1 << 16), b"")
    if not head.strip():
        raise InputError(f"{path} is {'cut off or ' if is_gzipped(path) else ''}empty.")
    binary: dict[bytes, Kind] = {b"root\0": "root", b"PAR1": "parquet"}
    for magic, kind in binary.items():
        if head.startswith(magic):
            if is_gzipped(path):
                raise InputError(f"{path} is a gzipped {kind} file; gunzip it first.")
            return kind
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise InputError(f"{path} is UTF-16 text; save it as UTF-8.")
    if re.search(rb"^\W*<(LesHouchesEvents|init|event)[\s>]", head, re.MULTILINE):
        return "lhe"
    if re.search(rb"^HepMC::", head, re.MULTILINE):
        return "hepmc"
    if b"\0" not in head and re.search(rb"[,;\t]", head) and not re.match(rb"\s*[<{%]", head):
        return "csv"
    raise InputError(
        f"{path} is not an LHE, HepMC, ROOT, Parquet or CSV file: it begins {head[:24]!r}."
    )


def cut_off_note(path: Path, whole_events: int, allowed: bool) -> str:
    """The note for a file that ends early, if the user has allowed that."""
    place = (
        f"after {whole_events} whole events (the last is event {whole_events - 1}, counting from 0)"
        if whole_events
        else "before its first whole event"
    )
    if not allowed:
        raise CutOffError(
            f"{path} is cut off {place}. To go on with the whole events, pass --allow-cut-off to "
            "`polvbs convert`, or set allow_cut_off = true in the study's sample."
        )
    return f"{path.name} is cut off {place}; only whole events are used."
