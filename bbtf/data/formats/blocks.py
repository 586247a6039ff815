"""Parses blocks of CSV text into batches."""

import os
import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from bbtf.data.cells.numbers import MISSING_SPELLINGS, as_text, parse_number, plain_numbers, to_float32
from bbtf.data.formats.layout import Layout
from bbtf.data.table import Batch
from bbtf.errors import InputError

THREADS = min(4, os.cpu_count() or 1)
BLOCK_BYTES = 2**21
BLOCK_BYTES_A_COLUMN = 2**12
LARGEST_BLOCK_BYTES = 2**25
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


@dataclass(frozen=True)
class Block:
    text: bytes
    """Whole rows."""
    last: bool = False
    problem: str = ""
    """Why the next row can't be read. Only the parser knows that row's number."""


@dataclass(frozen=True)
class _Plan:
    """Which columns to parse as numbers."""

    slots: dict[int, int]
    options: csv.ConvertOptions
    grid: bool
    """Whether to try `_parse_grid`."""


def decode(name: str, text: bytes, first_row: int) -> str:
    try:
        return text.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        row = first_row + text.count(b"\n", 0, error.start)
        raise InputError(f"{name}, row {row}: this is not UTF-8 text. Save the file as CSV UTF-8.") from error


class BlockParser:
    """Threads parse blocks straight to numbers. A block with a surprise in it is parsed again, as text."""

    def __init__(self, name: str, layout: Layout, numeric: Collection[int]) -> None:
        self._name, self._layout = name, layout
        self._names = [str(position) for position in range(layout.width)]
        # Looking for the words for a missing value slows every cell, so that waits for the first surprise.
        self._plan = self._plan_for(sorted(numeric), [""])
        self._row = layout.skipped_rows + 1
        self.empty_rows = 0

    def block_bytes(self) -> int:
        """Small blocks are the quickest, except that Arrow's reader has a fixed cost for each column of each."""
        wide = 0 if self._plan.grid else BLOCK_BYTES_A_COLUMN * self._layout.width
        return min(max(BLOCK_BYTES, wide), LARGEST_BLOCK_BYTES)

    def parse(self, blocks: Iterable[Block]) -> Iterator[Batch]:
        queue: deque[tuple[Block, Future[Batch | None]]] = deque()
        with ThreadPoolExecutor(THREADS) as threads:
            for index, block in enumerate(blocks):
                block = replace(block, text=self._without_spaces_before_quotes(block.text))
                queue.append((block, threads.submit(self._parse_numbers, block.text, self._plan)))
                # The first block shows which columns are not numbers, so the others wait for it.
                while len(queue) > (THREADS if index and not block.problem else 0):
                    yield from self._finish(*queue.popleft())
            while queue:
                yield from self._finish(*queue.popleft())

    def _finish(self, block: Block, quick: Future[Batch | None]) -> Iterator[Batch]:
        if block.problem:
            raise InputError(f"{self._name}, row {self._row}: {block.problem}")
        if not block.text.isascii():
            decode(self._name, block.text, self._row)
        batch = quick.result()
        batch, count = self._parse_text(block) if batch is None else (batch, len(batch))
        batch = replace(batch, rows=batch.rows + self._row)
        self._row += count
        self.empty_rows += count - len(batch)
        if block.last and _ends_in_totals(batch):
            raise InputError(f"{self._name}, row {batch.rows[-1]}: this is a row of totals. Delete it.")
        if len(batch):
            yield batch

    def _plan_for(self, numeric: Iterable[int], missing: list[str]) -> _Plan:
        slots = {position: slot for slot, position in enumerate(numeric)}
        types = {name: pa.float64() if at in slots else pa.string() for at, name in enumerate(self._names)}
        options = csv.ConvertOptions(
            column_types=types, null_values=missing, decimal_point=self._layout.decimal[0], check_utf8=False
        )
        grid = len(slots) == len(types) and missing == [""] and self._layout.decimal != ","
        return _Plan(slots, options, grid)

    def _parse_numbers(self, text: bytes, plan: _Plan) -> Batch | None:
        others: dict[int, pa.Array] = {}
        try:
            numbers = _parse_grid(text, self._layout) if plan.grid else None
            if numbers is None:
                cells = self._cells(text, plan)
                others = {at: cells[at] for at in range(self._layout.width) if at not in plan.slots}
                chosen = cells.select(list(plan.slots))
                numbers = chosen.to_tensor(null_to_nan=True).to_numpy() if plan.slots else np.empty((len(cells), 0))
        except pa.ArrowInvalid:
            return None
        if _blank(others.values(), np.asarray(np.isnan(numbers).all(axis=1))).any():
            return None  # Only the text tells an empty row from a row of NaN.
        return Batch(to_float32(numbers), plan.slots, others, np.arange(len(numbers)))

    def _parse_text(self, block: Block) -> tuple[Batch, int]:
        """Also gives the number of rows, empty ones included."""
        cells, skipped = self._text_cells(block)
        count = len(cells) + len(skipped)
        filled = ~_blank(cells.columns, np.ones(len(cells), bool))
        rows = np.delete(np.arange(count), skipped)[filled]
        columns = (cells if filled.all() else cells.filter(filled)).columns
        parsed = {position: plain_numbers(columns[position], self._layout.decimal) for position in self._plan.slots}
        plain = {position: to_float32(values) for position, values in parsed.items() if values is not None}
        self._plan = self._plan_for(plain, MISSING_SPELLINGS)
        numbers = np.array(list(plain.values()), np.float32).reshape(len(plain), len(rows)).T
        others = {position: column for position, column in enumerate(columns) if position not in plain}
        return Batch(numbers, self._plan.slots, others, rows), count

    def _text_cells(self, block: Block) -> tuple[pa.RecordBatch, list[int]]:
        """Also gives the indices of the rows that were too empty to parse."""
        skipped: list[int] = []
        ragged: list[csv.InvalidRow] = []

        def on_ragged(row: csv.InvalidRow) -> str:
            if row.text.replace(self._layout.separator, "").strip(" \t\x1a"):
                ragged.append(row)
                return "error"
            skipped.append(row.number - 1)
            return "skip"

        try:
            return self._cells(block.text, self._plan_for((), []), on_ragged), skipped
        except pa.ArrowInvalid as error:
            if not ragged:
                raise
            row = ragged[0]
            final = block.last and block.text.rstrip(b"\r\n").endswith(row.text.encode())
            hint = " Is the file cut off?" if final and row.actual_columns < row.expected_columns else ""
            raise InputError(
                f"{self._name}, row {self._row + row.number - 1}: {row.actual_columns:,} cell(s), "
                f"but the table has {row.expected_columns:,} columns.{hint}"
            ) from error

    def _cells(
        self, text: bytes, plan: _Plan, on_ragged: Callable[[csv.InvalidRow], str] | None = None
    ) -> pa.RecordBatch:
        quotes = b'"' in text
        reading = csv.ReadOptions(column_names=self._names, block_size=len(text) + 1, use_threads=False)
        parsing = csv.ParseOptions(
            delimiter=self._layout.separator,
            quote_char=quotes and '"',
            newlines_in_values=quotes,
            ignore_empty_lines=False,  # So that rows are counted as the user sees them.
            invalid_row_handler=on_ragged,
        )
        cells = csv.read_csv(pa.BufferReader(text), reading, parsing, plan.options)
        return next(iter(cells.combine_chunks().to_batches()), None) or pa.RecordBatch.from_pylist([], cells.schema)

    def _without_spaces_before_quotes(self, text: bytes) -> bytes:
        """Arrow takes a quote after a space for text."""
        separator = self._layout.separator
        if separator == " " or b'"' not in text or f'{separator} "'.encode() not in text:
            return text
        return re.sub(rf'(?<![^{re.escape(separator)}\r\n]) ?("(?:[^"]++|"")*+")'.encode(), rb"\1", text)


def _parse_grid(text: bytes, layout: Layout) -> np.ndarray | None:
    """Parses rows of nothing but numbers as one long column: a third quicker than Arrow's reader on wide tables."""
    text = text.replace(b"\r\n", b"\n") if b"\r" in text else text
    if b'"' in text or b"\r" in text:
        return None
    characters = np.frombuffer(text, np.uint8)
    line_ends = characters == ord("\n")
    ends = np.flatnonzero(line_ends | (characters == ord(layout.separator)))
    if not np.array_equal(ends[layout.width - 1 :: layout.width], np.flatnonzero(line_ends)):
        return None
    offsets = np.concatenate([[0], ends - np.arange(len(ends))], dtype=np.int32)
    filled = np.packbits(offsets[1:] > offsets[:-1], bitorder="little")
    buffers = map(pa.py_buffer, (filled, offsets, text.translate(None, f"{layout.separator}\n".encode())))
    cells = pa.Array.from_buffers(pa.string(), len(ends), list(buffers))
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False).reshape(-1, layout.width)


def _blank(columns: Iterable[pa.Array], candidates: np.ndarray) -> np.ndarray:
    """Which of the candidate rows have nothing in these columns."""
    for column in columns:
        if not candidates.any():
            break
        candidates = candidates & pc.equal(as_text(column), "").to_numpy(zero_copy_only=False)
    return candidates


def _ends_in_totals(batch: Batch) -> bool:
    """Whether the last row starts with a word such as Total, has no other word, and is alone in that."""
    if len(batch) < 3 or 0 not in batch.others:
        return False
    first = as_text(batch.others[0])
    if not _TOTAL.fullmatch(first[-1].as_py()) or pc.sum(pc.equal(first, first[-1])).as_py() > 1:
        return False
    return all(parse_number(as_text(column)[-1].as_py()) is not None for at, column in batch.others.items() if at)
