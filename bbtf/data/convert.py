"""Cells to `Rows`, as the schema says. Training and prediction both come through here."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from bbtf.data import limits
from bbtf.data.cells import dates
from bbtf.data.cells import numbers as cells
from bbtf.data.cells.formulas import unguarded
from bbtf.data.cells.spelling import respell, tidy, tidy_text
from bbtf.data.rows import Rows
from bbtf.data.schema import Schema, StringColumn
from bbtf.data.spool import stack
from bbtf.data.table import INFINITE, Batch, Part, Table, slices
from bbtf.errors import InputError

_PLURALS = {"number": "numbers", "boolean": "true and false", "date": "dates"}


def convert(parts: Sequence[Part | Rows], schema: Schema) -> Rows:
    """The rows of all parts as one. It empties the parts as it goes, so the numbers are never in memory twice."""
    parts = [part for part in parts if len(part)]
    if len(parts) == 1 and isinstance(parts[0], Rows):
        return parts[0]
    dtypes = {part.features.dtype if isinstance(part, Rows) else np.dtype(np.float32) for part in parts}
    empty = np.empty((0, *schema.shape), np.uint8 if dtypes == {np.dtype(np.uint8)} else np.float32)
    size = sum(map(len, parts)) * math.prod(schema.shape) * empty.itemsize
    pieces = [part if isinstance(part, Rows) else _all_but_numbers(part, schema) for part in parts]
    features = stack(itertools.chain([empty], *(_number_blocks(part, schema) for part in parts)), size)
    strings = {
        column.input: _join_strings([piece.strings[column.input] for piece in pieces]) for column in schema.strings
    }
    extras = ([getattr(piece, name) for piece in pieces] for name in ("ids", "groups", "times"))
    return Rows(features, strings, *map(_join, extras))


def numeric_positions(schema: Schema, positions: dict[str, int]) -> list[int]:
    booleans = set(schema.booleans)
    return [positions[name] for name in schema.number_columns() if name not in booleans]


def read_texts(part: Part, name: str) -> tuple[list[str], np.ndarray]:
    """A column's different texts, and each row's index into them."""
    texts, codes = cells.distinct(part.column(name))
    if max(map(len, texts), default=0) > limits.CELL_LENGTH:
        too_long = np.array([len(text) > limits.CELL_LENGTH for text in texts])[codes]
        raise part.refusal(name, too_long, f"starts a cell over the limit of {limits.CELL_LENGTH:,} characters.")
    return list(map(unguarded, texts)), codes


def _all_but_numbers(part: Part, schema: Schema) -> Rows:
    strings = {column.input: _strings(part, column, column.name in schema.lenient) for column in schema.strings}
    ids = groups = None
    if (name := schema.id_column()) is not None and name in part.positions:
        texts, codes = read_texts(part, name)
        ids = np.array(texts, object)[codes]
    if schema.group is not None and schema.group in part.positions:
        texts, codes = read_texts(part, schema.group)
        groups = np.array([tidy(text) for text in texts], object)[codes]
    return Rows(np.empty((len(part), 0)), strings, ids, groups, part.times)


def _number_blocks(part: Part | Rows, schema: Schema) -> Iterator[np.ndarray]:
    if isinstance(part, Rows):
        yield from (part.features[rows] for rows in slices(part.features))
        return
    names = schema.number_columns()
    while part.batches:
        numbers = _numbers(part.table, part.positions, part.batches.pop(0), schema, names)
        yield numbers.reshape(len(numbers), *schema.shape)


def _numbers(table: Table, positions: dict[str, int], batch: Batch, schema: Schema, names: Sequence[str]) -> np.ndarray:
    slots = np.array([batch.slots.get(positions[name], -1) for name in names], int)
    out = batch.numbers[batch.taken]
    if not np.array_equal(slots, np.arange(out.shape[1])):
        out = out.take(slots, axis=1) if batch.slots else np.empty((len(batch), len(names)), np.float32)
    part = Part(table, positions, [batch])
    for index in np.flatnonzero(slots < 0).tolist():
        name = names[index]
        kind = "boolean" if name in schema.booleans else "number"
        values, unread = cells.parse_numbers(part.column(name), table.decimal, kind)
        if unread.any() and name not in schema.lenient:
            raise part.refusal(name, unread, _stray(name, kind))
        out[:, index] = cells.to_float32(values)
    if (infinite := np.isinf(out)).any():
        row, index = np.argwhere(infinite)[0]
        raise InputError(f"{table.where(batch.rows[row], positions[names[index]])}: {INFINITE}")
    return out


def _stray(name: str, kind: str) -> str:
    return (
        f"is out of place in a column of {_PLURALS[kind]}. Correct the cell, or delete its row if that holds units or "
        f"notes. Or train with --kind '{name}={kind}' to count such cells as missing, or --kind '{name}=category'."
    )


def _strings(part: Part, column: StringColumn, lenient: bool) -> pd.Categorical:
    texts, codes = read_texts(part, column.name)
    if column.kind == "date":
        texts = dates.iso(read_dates(part, column.name, texts, codes, column.day_first, lenient))
    elif column.kind == "category":
        texts = respell(map(tidy, texts), column.spellings)
    else:
        texts = [tidy_text(text) for text in texts]
    merged, values = pd.factorize(np.array(texts, object))
    return pd.Categorical.from_codes(merged[codes], pd.Index(values, dtype=object), validate=False)


def read_dates(
    part: Part, name: str, texts: list[str], codes: np.ndarray, day_first: bool | None, lenient: bool = False
) -> np.ndarray:
    """The date for each of `texts`."""
    if day_first is None:
        day_first = dates.shows_day_first(texts)
    if day_first is None and any(unclear := [dates.needs_order(text) for text in texts]):
        problem = "may have the day or the month first. Write dates as 2024-01-31, or train with --date-order "
        raise part.refusal(name, np.array(unclear)[codes], f"{problem}day-first or month-first.")
    parsed = dates.parse_dates(texts, day_first)
    unread = np.isnat(parsed)
    unread[unread] = [not cells.is_missing(texts[index]) for index in np.flatnonzero(unread)]
    if unread.any() and not lenient:
        first = texts[codes[np.argmax(unread[codes])]]
        problem = _stray(name, "date")
        if dates.looks_like_date(first):
            order = f" with the {'day' if day_first else 'month'} first, as the others have it"
            problem = f"is not a date{order if dates.needs_order(first) else ''}. Write dates as 2024-01-31."
        raise part.refusal(name, unread[codes], problem)
    return parsed


def _join_strings(pieces: list[pd.Categorical]) -> pd.Categorical:
    if not pieces:
        return pd.Categorical([], pd.Index([], dtype=object))
    return pieces[0] if len(pieces) == 1 else union_categoricals(pieces)


def _join(pieces: list[np.ndarray | None]) -> np.ndarray | None:
    """None unless every piece has values."""
    present = [piece for piece in pieces if piece is not None]
    return np.concatenate(present) if present and len(present) == len(pieces) else None
