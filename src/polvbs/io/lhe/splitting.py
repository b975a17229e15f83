"""Cutting a stream of LHE documents into pieces of whole events, which parse independently."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from polvbs.core.errors import InputError
from polvbs.io.lhe.header import Header
from polvbs.io.streams import Buffer

_ROOT_TAG = b"LesHouchesEvents"
_END_EVENT = b"</event>"
_EVENT = re.compile(rb"<event[\s>]")


class Piece(NamedTuple):
    header: Header
    text: bytes | memoryview
    offset: int
    """Of `text` in the unzipped file."""
    cut_off: bool = False
    """Whether the document stops after this piece without its closing tag."""


def _events(buffer: Buffer, header: Header) -> Iterator[Piece]:
    """The pieces of the document whose header has just been read."""
    while True:
        tag = buffer.text.find(_ROOT_TAG, buffer.start)
        if tag >= 0 and buffer.text[tag - 2 : tag] == b"</":
            yield Piece(header, *buffer.take(tag - 2))
            return
        if tag >= 0 and buffer.text[tag - 1 : tag] != b"<":
            raise InputError(f"{buffer.path} is corrupt: a <LesHouchesEvents> tag is damaged.")
        last = buffer.text.rfind(_END_EVENT, buffer.start, tag if tag >= 0 else None)
        piece = Piece(header, *buffer.take(last + len(_END_EVENT) if last >= 0 else buffer.start))
        if tag >= 0:
            buffer.take(tag - 1)
        if tag >= 0 or not buffer.extend():
            yield piece._replace(cut_off=True)
            if tag < 0:
                buffer.take(len(buffer.text))
                buffer.cut_off = False
            return
        yield piece


def pieces(path: Path) -> Iterator[Piece]:
    """The events of all the documents in a file. Each document gives at least one piece."""
    buffer, header = Buffer(path), None
    while (end := buffer.find(b"</init>")) >= 0:
        text = bytes(buffer.take(end)[0])
        if header and _EVENT.search(text.partition(b"<" + _ROOT_TAG)[0]):
            break
        header = Header.parse(path, text)
        buffer.take(end + len(b"</init>"))
        yield from _events(buffer, header)
    else:
        text = buffer.text[buffer.start :]
    if _END_EVENT in text:
        raise InputError(f"{path} has events with no <init> block before them.")
    if header is None:
        raise InputError(f"{path} is cut off in its header: it has no whole <init> block.")
    if buffer.cut_off or b"<" + _ROOT_TAG in text:
        yield Piece(header, b"", buffer.offset, cut_off=True)
