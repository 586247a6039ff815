"""Chosen rows of a source as a CSV with an empty label column, which `read_training` takes back once it is filled."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bbtf.data import limits
from bbtf.data.cells.formulas import formula_safe
from bbtf.data.cells.numbers import parse_number
from bbtf.data.cells.text import as_text
from bbtf.data.formats.images import Images, printable
from bbtf.data.matching import feature_names, fit_source, known_names, label_position, match
from bbtf.data.names import LABEL_NAMES, is_saved_index
from bbtf.data.schema import IMAGE, Schema
from bbtf.data.sources import Source, open_source
from bbtf.data.table import Matrix, Table
from bbtf.data.writing import csv_cell
from bbtf.errors import InputError

Sheet = tuple[list[str], np.ndarray]
"""Column names, and rows of text."""


def write_for_labeling(stream: TextIO, source: Source, schema: Schema, places: Sequence[int] | np.ndarray) -> None:
    """Writes the rows at `places`, as `read_rows` counts them from 0, in that order and with all their columns."""
    opened, places = fit_source(open_source(source, known_names(schema)), schema), np.asarray(places, np.int64)
    if isinstance(opened, Table):
        names, cells = _from_table(opened, schema, places)
    elif isinstance(opened, Matrix):
        names, cells = _from_matrix(opened, schema, places)
    elif isinstance(opened, Images):
        names = ["id", IMAGE.name]
        cells = np.array([(opened.ids[at], printable(str(opened.paths[at]))) for at in places], object)
    else:
        raise InputError("Rows to label are copied from a table or an array, not from a large sparse matrix.")
    # Training needs a group and a time for each labeled row, so there is room for them too.
    blank = [name for name in (schema.group, schema.time) if name and name not in names and schema.numbers is not None]
    named_label = schema.label if schema.numbers is not None else None
    label = named_label or next((name for name in LABEL_NAMES if name not in names), "label")
    # The label goes where --label first or last finds it, and ahead of an array's many columns.
    first = next((name for name in schema.columns if not is_saved_index(name)), schema.label) == schema.label
    before, after = ([label], blank) if first else ([], [*blank, label])
    stream.write(",".join(map(csv_cell, [*before, *names, *after])) + "\n")
    for row in cells:
        stream.write("," * len(before) + ",".join(map(csv_cell, row)) + "," * len(after) + "\n")


def _from_matrix(matrix: Matrix, schema: Schema, places: np.ndarray) -> Sheet:
    width = math.prod(schema.shape)
    limits.check(f"{matrix.name} as a CSV with a label", "columns", width + 1, limits.COLUMNS)
    values = np.concatenate(list(replace(matrix, values=matrix.values[places], remap=None).chunks())).ravel()
    exact = np.promote_types(values.dtype, np.float32 if values.dtype.kind == "f" else np.uint8)
    return feature_names(schema), _texts(pa.array(values.astype(exact))).reshape(len(places), width)


def _from_table(table: Table, schema: Schema, places: np.ndarray) -> Sheet:
    part = match(table, schema)
    label = label_position(table, part.positions, schema)
    kept = [at for at in range(max(table.real_width, max(part.positions.values()) + 1)) if at != label]
    numeric = {part.positions.get(name or "") for name in (*schema.plain_numbers(), schema.time)}
    cells, start = np.empty((len(places), len(kept)), object), 0
    for batch in table.read((), part.decimal):
        inside = np.flatnonzero((start <= places) & (places < start + len(batch)))
        for slot, at in enumerate(kept if len(inside) else ()):
            chosen = batch.others[at].take(places[inside] - start)
            cells[inside, slot] = _numbers(chosen, part.decimal) if at in numeric else _texts(chosen)
        if (start := start + len(batch)) > places.max(initial=0):
            by_position = table.named and schema.numbers is None
            matched = {} if by_position else {at: name for name, at in part.positions.items()}
            return [matched.get(at, table.names[at]) for at in kept], cells
    raise InputError(f"{table.name} has only {start:,} rows. Did it change while it was being read?")


def _texts(column: pa.Array) -> np.ndarray:
    if pa.types.is_timestamp(column.type):  # With its zone, and any fraction of a second.
        column = pc.replace_substring_regex(column.cast(pa.string()), r"\.0+([^0-9]|$)", r"\1")
    try:
        return np.array(as_text(column).to_pylist(), object)
    except pa.ArrowException:  # Lists and the like, in a column that the model ignores.
        return np.array(["" if cell is None else str(cell) for cell in column.to_pylist()], object)


def _numbers(column: pa.Array, decimal: str) -> list[str]:
    """As they were spelled, unless that would mean something else in the new file, as 1,5 or -$5 would."""

    def spell(text: str) -> str:
        value, safe = parse_number(text, decimal), "," not in text and formula_safe(text) == text
        if value is None or (safe and (math.isnan(value) or parse_number(text) == value)):
            return text
        return "" if math.isnan(value) else repr(value)

    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return list(map(spell, _texts(column)))
    return _texts(column.cast(pa.uint8()) if pa.types.is_boolean(column.type) else column).tolist()
