"""Cells to `Rows`, as the schema says. Training and prediction both come through here."""

import numpy as np
import pandas as pd

from bbtf.data.cells import dates
from bbtf.data.cells.numbers import parse_numbers, to_float32
from bbtf.data.cells.spelling import respell, tidy, tidy_text
from bbtf.data.cells.text import is_missing
from bbtf.data.parts import Part
from bbtf.data.rows import Rows
from bbtf.data.schema import Schema, StringColumn
from bbtf.data.spool import stack
from bbtf.data.table import refuse_infinity, slices

_PLURALS = {"number": "numbers", "boolean": "true and false", "date": "dates"}


def convert(part: Part, schema: Schema) -> Rows:
    strings = {column.input: _strings(part, column, column.name in schema.lenient) for column in schema.strings}
    ids = groups = None
    if (name := schema.id_column()) is not None and name in part.positions:
        texts, codes = part.texts(name)
        ids = np.array(texts, object)[codes]
    if schema.group is not None and schema.group in part.positions:
        texts, codes = part.texts(schema.group)
        groups = np.array([tidy(text) for text in texts], object)[codes]
    return Rows(_numbers(part, schema).reshape(len(part), *schema.shape), strings, ids, groups)


def _numbers(part: Part, schema: Schema) -> np.ndarray:
    """The batch's own matrix if it has just the schema's columns, so that a large pool isn't copied."""
    names, matrix = schema.number_columns(), part.batch.numbers
    textual = {name: at for at, name in enumerate(filter(part.is_text, names), matrix.shape[1])}
    order = [textual[name] if name in textual else part.batch.slots[part.positions[name]] for name in names]
    if order != list(range(matrix.shape[1])):
        parsed = np.array([_parsed(part, name, schema) for name in textual], np.float32).reshape(-1, len(part)).T
        matrix = stack(np.hstack([matrix[rows], parsed[rows]]).take(order, axis=1) for rows in slices(matrix))
    refuse_infinity(matrix, lambda row, at: part.where(row, names[at]))
    return matrix


def _parsed(part: Part, name: str, schema: Schema) -> np.ndarray:
    values, unread = parse_numbers(part.column(name), part.decimal, name in schema.booleans)
    if unread.any() and name not in schema.lenient:
        raise part.refusal(name, unread, _stray(name, "boolean" if name in schema.booleans else "number"))
    return to_float32(values)


def _stray(name: str, kind: str) -> str:
    return (
        f"is out of place in a column of {_PLURALS[kind]}. Correct the cell, or delete its row if that holds units or "
        f"notes. Or train with --kind '{name}={kind}' to count such cells as missing, or --kind '{name}=category'."
    )


def _strings(part: Part, column: StringColumn, lenient: bool) -> pd.Categorical:
    if column.kind == "date":
        parsed, codes = read_dates(part, column.name, column.day_first, lenient)
        texts = dates.iso(parsed)
    else:
        texts, codes = part.texts(column.name)
        texts = respell(map(tidy, texts), column.spellings) if column.kind == "category" else [*map(tidy_text, texts)]
    merged, values = pd.factorize(np.array(texts, object))
    return pd.Categorical.from_codes(merged[codes], pd.Index(values, dtype=object), validate=False)


def read_dates(part: Part, name: str, day_first: bool | None, lenient: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """A column's different dates, and each row's index into them."""
    texts, codes = part.texts(name)
    parsed = dates.parse_dates(texts, day_first)
    unread = np.isnat(parsed)
    unread[unread] = [not is_missing(texts[index]) for index in np.flatnonzero(unread)]
    if not unread.any():
        return parsed, codes
    # A date that another order would explain is no stray word, so it never counts as missing.
    if (misordered := unread & ~np.isnat(dates.parse_dates(texts, not day_first))).any():
        problem = f"is not a date with the {'day' if day_first else 'month'} first, as the others have it."
        if day_first is None:
            problem = "may have the day or the month first. Train with --date-order day-first or month-first."
        raise part.refusal(name, misordered[codes], f"{problem} Or write dates as 2024-01-31.")
    if lenient:
        return parsed, codes
    if dates.looks_like_date(texts[codes[np.argmax(unread[codes])]]):
        raise part.refusal(name, unread[codes], "is not a date. Write dates as 2024-01-31 or 2024-01-31 09:30+01:00.")
    raise part.refusal(name, unread[codes], _stray(name, "date"))
