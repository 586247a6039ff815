"""JSON Lines, and a JSON array of objects."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bbtf.data import limits
from bbtf.data.cells.numbers import is_numeric
from bbtf.data.formats.files import NOT_UTF_8, File, read_chunks, read_text, reading
from bbtf.data.formats.frames import to_arrow
from bbtf.data.formats.layout import SAMPLE_ROWS
from bbtf.data.table import Batch, Table
from bbtf.errors import InputError

BLOCK_BYTES = 2**22
Records = dict[int, dict[str, Any]]
"""Objects, by their row's number."""


def open_json(file: File) -> Table:
    """An object may lack keys, so a first pass collects them all. A nested key is named as in `user.age`."""
    first: dict[str, list[Any]] = {}
    for records in _records(file):
        for record in records.values():
            for key, value in record.items():
                if len(cells := first.setdefault(key, [])) < SAMPLE_ROWS and isinstance(value, str | list):
                    cells.append(value)
        limits.check(str(file), "columns", len(first), limits.COLUMNS)
    if not first:
        raise InputError(f"{file} is empty.")

    def read(numeric: Sequence[int], decimal: str) -> Iterator[Batch]:
        for records in filter(None, _records(file)):
            values = (pd.Series([record.get(key) for record in records.values()], dtype=object) for key in first)
            columns = [to_arrow(column, decimal) for column in values]
            typed = [at for at in numeric if is_numeric(columns[at]) or pa.types.is_null(columns[at].type)]
            yield Batch.of(columns, typed, decimal, np.array(list(records)))

    return Table(str(file), tuple(map(str.strip, first)), len(first), read, dict(enumerate(first.values())))


def _records(file: File) -> Iterator[Records]:
    rest, row = b"", 1
    for chunk in read_chunks(file, BLOCK_BYTES):
        if row == 1 and not rest and chunk.lstrip().startswith(b"["):
            with reading(file, RecursionError):
                objects = json.loads(read_text(file))
            yield {number: _flat(file, number, value) for number, value in enumerate(objects, 1)}
            return
        *lines, rest = (rest + chunk).split(b"\n")
        limits.check(f"{file}, row {row + len(lines)}", "bytes or more", len(rest), limits.ROW_BYTES)
        yield {number: _parsed(file, number, line) for number, line in enumerate(lines, row) if line.strip()}
        row += len(lines)
    yield {row: _parsed(file, row, rest)} if rest.strip() else {}


def _parsed(file: File, row: int, line: bytes) -> dict[str, Any]:
    try:
        value = json.loads(line.decode())
    except UnicodeDecodeError as error:
        raise InputError(f"{file}, row {row}: {NOT_UTF_8}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file}, row {row}: each line must be a whole JSON object ({error}).") from error
    return _flat(file, row, value)


def _flat(file: File, row: int, record: Any, prefix: str = "") -> dict[str, Any]:
    if not isinstance(record, dict):
        raise InputError(f'{file}, row {row}: each row must be an object, such as {{"size": 1.5, "label": "cat"}}.')
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= _flat(file, row, value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat
