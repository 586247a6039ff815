"""CSV and its kin: cuts a file into blocks of whole rows, and has them parsed."""

import codecs
import logging
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager
from typing import IO

from tqdm import tqdm

from bbtf.data import limits
from bbtf.data.formats.blocks import Block, BlockParser, decode
from bbtf.data.formats.files import reading
from bbtf.data.formats.layout import find_layout
from bbtf.data.table import Batch, Table
from bbtf.errors import InputError

log = logging.getLogger(__name__)

SAMPLE_BYTES = 2**18
SAMPLE_LINES = 16

Opener = Callable[[], AbstractContextManager[tuple[IO[bytes], IO[bytes]]]]


def open_delimited(name: str, opener: Opener, size: int, known: Collection[str], separator: str | None = None) -> Table:
    """`opener` gives the content, and the file of `size` bytes that holds it."""
    with reading(name), opener() as (content, _):
        sample = _sample(name, content)
    layout = find_layout(name, decode(name, sample, 1), known, separator)
    start = len(layout.skipped_text.encode()) + len(codecs.BOM_UTF8) * sample.startswith(codecs.BOM_UTF8)
    reported = False

    def blocks(block_bytes: Callable[[], int]) -> Iterator[Block]:
        bar = tqdm(desc=f"Reading {name}", total=size, unit="B", unit_scale=True, delay=1, leave=False)
        with bar, opener() as (content, file):
            unpacked = len(content.read(start))
            for block in _blocks(content, block_bytes, layout.separator):
                unpacked += len(block.text)
                if content is not file:
                    limits.check_unpacked(name, file.tell(), unpacked)
                bar.update(min(file.tell(), size) - bar.n)
                yield block

    def read(numeric: Collection[int]) -> Iterator[Batch]:
        nonlocal reported
        parser = BlockParser(name, layout, numeric)
        with reading(name):
            yield from parser.parse(blocks(parser.block_bytes))
        if parser.empty_rows and not reported:
            log.info("%s: skipped %d empty row(s).", name, parser.empty_rows)
            reported = True

    return Table(name, layout.header, layout.width, read, layout.decimal, layout.ends_blank)


def _sample(name: str, content: IO[bytes]) -> bytes:
    """The first rows, whole."""
    sample = content.read(SAMPLE_BYTES)
    while max(sample.count(b"\n"), sample.count(b"\r")) < SAMPLE_LINES and len(sample) < limits.ROW_BYTES:
        if not (more := content.read(len(sample))):
            break
        sample += more
    if not content.read(1):
        return sample
    if end := _end_of_rows(sample, "\t;,|") or _end_of_lines(sample):
        return sample[:end]
    raise InputError(f"{name}, row 1: the row is over the limit of {limits.ROW_BYTES:,} bytes.")


def _blocks(content: IO[bytes], size: Callable[[], int], separator: str) -> Iterator[Block]:
    rest, ahead = b"", content.read(size())
    while ahead:
        text, ahead = rest + ahead, content.read(size())
        if not ahead and not text.endswith(b"\n"):
            text += b"\n"
        end = _end_of_rows(text, separator)
        rest = text[end:]
        if end:
            yield Block(text[:end], last=not ahead and not rest)
        if len(rest) > limits.ROW_BYTES:
            problem = f"the row is over the limit of {limits.ROW_BYTES:,} bytes. Is a quote never closed?"
            yield Block(b"", problem=problem)
    if rest:
        yield Block(b"", problem="a quote is never closed. Is the file cut off?")


def _end_of_lines(text: bytes) -> int:
    return (text.rfind(b"\n") + 1) or (text.rfind(b"\r", 0, -1) + 1)


def _end_of_rows(text: bytes, separators: str) -> int:
    """Where the last whole row ends. A line break within quotes ends none, and only a cell's start opens a quote."""
    end = _end_of_lines(text)
    if b'"' not in text:
        return end
    quoted, inside = '"(?:[^"]++|"")*+"', rf"[^{re.escape(separators)}\r\n]"
    spaced = rf"(?<=[{re.escape(separators)}] ){quoted}"
    rows = rf'(?:(?:[^"\r\n]++|(?<!{inside}){quoted}|{spaced}|(?<={inside})")*+[\r\n])*+'
    match = re.compile(rows.encode()).match(text, 0, end)
    return match.end() if match else 0
