"""CSV and TSV. The file is cut into blocks of whole rows, which threads parse.

A block's cells become one long Arrow array, and its numbers are cast together. Arrow's own CSV reader has a fixed cost
for each column of each block, which makes it slower on wide tables.
"""

import csv
import io
import itertools
import logging
import os
import re
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bbtf.data import limits
from bbtf.data.cells.numbers import plain_numbers, to_float32
from bbtf.data.formats.files import NOT_UTF_8, File, read_chunks
from bbtf.data.formats.layout import SAMPLE_ROWS, Layout, Row, find_layout, is_value, refuse_totals, usual_width
from bbtf.data.names import name_key
from bbtf.data.table import Batch, Table
from bbtf.errors import InputError

log = logging.getLogger(__name__)

THREADS = min(4, os.cpu_count() or 1)
SAMPLE_BYTES, SAMPLE_LINES = 2**18, 16
BLOCK_BYTES, LARGEST_BLOCK_BYTES = 2**21, 2**25
BLOCK_BYTES_A_COLUMN = 2**12
"""Each column of text has a fixed cost in each block, so a table with many gets larger blocks."""
_SEPARATORS = "\t;,| "
_ONE_COLUMN = "\x1f"
_STAND_INS = b"\xfd\xfe\xff"
"""Bytes that UTF-8 never uses. While a block is split, they hide the separators and line breaks within quotes."""


class _BadRow(Exception):
    """Its arguments are the row's index in its block, and what is wrong."""


def open_delimited(file: File, known: Collection[str]) -> Table:
    with _counting_from(file, 1):
        text = _decode(_sample(file))
        if "\0" in text[:2]:  # UTF-16 of plain letters passes for UTF-8.
            raise _BadRow(0, NOT_UTF_8)
    separator = _find_separator(text, known)
    layout = find_layout(str(file), list(_rows(text, separator)), known)
    lines = io.StringIO(text, newline="")
    deque(itertools.islice(_reader(lines, separator), layout.skipped_rows), maxlen=0)
    read = partial(_read, file, layout, separator, len(text[: lines.tell()].encode()))
    sample = dict(enumerate(zip(*(row for row in layout.body if len(row) == layout.width), strict=True)))
    shown = separator if layout.width > 1 else ""
    return Table(str(file), layout.header, layout.width, read, sample, shown, layout.ends_blank)


def _sample(file: File) -> bytes:
    """The first rows, whole."""
    sample = b""
    for chunk in read_chunks(file, SAMPLE_BYTES):
        if max(sample.count(b"\n"), sample.count(b"\r")) >= SAMPLE_LINES or len(sample) > limits.ROW_BYTES:
            if end := _end_of_rows(sample, "\t;,|") or _end_of_lines(sample):
                return sample[:end]
            raise _BadRow(0, f"the row is over the limit of {limits.ROW_BYTES:,} bytes.")
        sample += chunk
    return sample


def _find_separator(text: str, known: Collection[str]) -> str:
    """The one that gives the most rows of one width. Commas lose a tie, as they may be decimal commas."""
    if declared := re.match(r'"?sep=([\t;,|])', text):
        return declared[1]
    # Under a lone known name, no mark in the cells is a separator, unless R wrote row names.
    header = re.match(r'"?([^\r\n"]+)"?[\r\n]++(?!"\d+"[\t;,| ])', text)
    if header and name_key(header[1]) in map(name_key, known):
        return _ONE_COLUMN
    shares: dict[str, float] = {}
    for separator in filter(text.__contains__, _SEPARATORS):
        if separator == " " and shares:
            break
        rows = [row for row in _rows(text, separator) if any(row)]
        width = usual_width(rows) if rows else 0
        if width > 1 and (separator != " " or all(map(is_value, rows[-1]))):
            shares[separator] = sum(len(row) == width for row in rows) / len(rows)
    return max(shares, key=shares.__getitem__, default=",")


def _reader(lines: io.StringIO, separator: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.ROW_BYTES))
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")


def _rows(text: str, separator: str) -> Iterator[Row]:
    filled = 0
    for row in _reader(io.StringIO(text, newline=""), separator):
        yield (cells := list(map(str.strip, row)))
        if (filled := filled + any(cells)) == SAMPLE_ROWS:
            break


def _read(
    file: File, layout: Layout, separator: str, start: int, numeric: Sequence[int], decimal: str
) -> Iterator[Batch]:
    size = min(max(BLOCK_BYTES, BLOCK_BYTES_A_COLUMN * (layout.width - len(numeric))), LARGEST_BLOCK_BYTES)
    row, last, empty = layout.skipped_rows + 1, None, 0
    with ThreadPoolExecutor(THREADS) as threads:
        blocks = _blocks(read_chunks(file, size), start, separator)
        jobs = (threads.submit(_parse, block, layout.width, separator, numeric, decimal) for block in blocks)
        queue: deque[Future[tuple[Batch, int]]] = deque(itertools.islice(jobs, 1))
        while queue:
            with _counting_from(file, row):
                batch, count = queue.popleft().result()
            empty += count - len(batch)
            if len(batch):
                yield (last := replace(batch, rows=batch.rows + row))
            row, numeric = row + count, list(batch.slots)  # Later blocks needn't try the columns that failed.
            queue.extend(itertools.islice(jobs, THREADS + 1 - len(queue)))
    if empty:
        log.info("%s: skipped %d empty row(s).", file, empty)
    if last is not None:
        refuse_totals(str(file), last)


def _blocks(chunks: Iterator[bytes], start: int, separator: str) -> Iterator[bytes | _BadRow]:
    """Whole rows, from the byte `start`. An error comes in its turn, when its row's number is known."""
    rest = b""
    for chunk, following in itertools.pairwise(itertools.chain(chunks, [b""])):
        rest, start = rest + chunk[start:], max(0, start - len(chunk))
        if not following and not rest.endswith(b"\n"):
            rest += b"\n"
        if end := _end_of_rows(rest, separator):
            yield rest[:end]
        if len(rest := rest[end:]) > limits.ROW_BYTES:
            yield _BadRow(0, f"the row is over the limit of {limits.ROW_BYTES:,} bytes. Is a quote never closed?")
            return
    if rest:
        yield _BadRow(0, "a quote is never closed. Is the file cut off?")


def _end_of_lines(text: bytes) -> int:
    return (text.rfind(b"\n") + 1) or (text.rfind(b"\r", 0, -1) + 1)


def _end_of_rows(text: bytes, separators: str) -> int:
    """Where the last whole row ends. A line break within quotes ends none."""
    end = _end_of_lines(text)
    if b'"' not in text:
        return end
    rows = rf'(?:(?:[^"\r\n]++|{_quoted(separators)}|(?<=[^{re.escape(separators)}\r\n])")*+[\r\n])*+'
    return match.end() if (match := re.compile(rows.encode()).match(text, 0, end)) else 0


def _quoted(separators: str, group: str = "?:") -> str:
    """The pattern of a quoted cell. A quote opens one only at the start of a cell, or after one space there."""
    marks = re.escape(separators)
    return rf'"(?:(?<![^{marks}\r\n]")|(?<=[{marks}] "))({group}(?:[^"]++|"")*+)"'


def _split(block: bytes, width: int, separator: str) -> tuple[pa.Array, np.ndarray, int]:
    """The cells of the rows that aren't empty, those rows' indices, and the number of all rows."""
    marks = f"{separator}\r\n".encode()
    if b'"' in block:
        pieces, hide = re.split(_quoted(separator, group="").encode(), block), bytes.maketrans(marks, _STAND_INS)
        pieces[1::2] = [piece.replace(b'""', b'"').translate(hide) for piece in pieces[1::2]]
        block = b"".join(pieces)
    lines = pa.array(block.splitlines(), pa.binary())
    rows = np.flatnonzero(pc.match_substring_regex(lines, rf"[^{separator} \t\x1a]"))
    split = pc.split_pattern(lines if len(rows) == len(lines) else lines.take(rows), separator)
    counts, cells = np.diff(split.offsets), split.flatten()
    for index in np.flatnonzero(counts != width):
        hint = " Is the file cut off?" if counts[index] < width and index == len(rows) - 1 else ""
        raise _BadRow(rows[index], f"{counts[index]:,} cell(s), but the table has {width:,} columns.{hint}")
    for stand_in, mark in zip(_STAND_INS, marks, strict=True):
        cells = pc.replace_substring(cells, bytes([stand_in]), bytes([mark])) if stand_in in block else cells
    return cells.view(pa.string()), rows, len(lines)


def _parse(
    block: bytes | _BadRow, width: int, separator: str, numeric: Sequence[int], decimal: str
) -> tuple[Batch, int]:
    """Also gives the number of rows, empty ones included."""
    if isinstance(block, _BadRow):
        raise block
    if not block.isascii():
        _decode(block)
    cells, rows, count = _split(block, width, separator)

    def columns(positions: Sequence[int]) -> list[pa.Array]:
        joined = cells.take(np.add.outer(np.array(positions, int), starts).ravel())
        return [joined.slice(at * len(rows), len(rows)) for at in range(len(positions))]

    starts, slots = width * np.arange(len(rows)), {at: slot for slot, at in enumerate(numeric)}
    whole = list(numeric) == list(range(width))
    chosen = cells if whole else cells.take(np.add.outer(starts, np.array(numeric, int)).ravel())
    if (numbers := plain_numbers(chosen, decimal)) is None:
        return Batch.of(columns(range(width)), numeric, decimal, rows), count
    textual = [at for at in range(width) if at not in slots]
    others = dict(zip(textual, columns(textual), strict=True))
    return Batch(to_float32(numbers).reshape(len(rows), len(slots)), slots, others, rows), count


def _decode(text: bytes) -> str:
    try:
        return text.decode()
    except UnicodeDecodeError as error:
        raise _BadRow(text.count(b"\n", 0, error.start), NOT_UTF_8) from error


@contextmanager
def _counting_from(file: File, row: int) -> Iterator[None]:
    try:
        yield
    except _BadRow as error:
        raise InputError(f"{file}, row {row + error.args[0]}: {error.args[1]}") from error
