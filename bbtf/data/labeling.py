"""Chosen rows of a source as a CSV with an empty label column, which `read_training` takes back once it is filled."""

import itertools
import math
from collections.abc import Sequence
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bbtf.data import limits
from bbtf.data.cells.formulas import formula_safe
from bbtf.data.cells.numbers import as_text, parse_number, parse_numbers
from bbtf.data.matching import feature_names, fit_source, known_names, label_position, match
from bbtf.data.names import LABEL_NAMES, is_saved_index
from bbtf.data.schema import Schema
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
    else:
        raise InputError("Rows to label are copied from a file, an array or a frame, not from rows already read.")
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
    values = np.asarray(matrix.values[places]).ravel()
    exact = np.promote_types(values.dtype, np.float32 if values.dtype.kind == "f" else np.uint8)
    return feature_names(schema), _texts(pa.array(values.astype(exact))).reshape(len(places), width)


def _from_table(table: Table, schema: Schema, places: np.ndarray) -> Sheet:
    positions = match(table, schema)
    if table.named and schema.time and (time := table.finder.find(schema.time)) is not None:
        positions[schema.time] = time
    label = label_position(table, positions, schema)
    kept = [at for at in range(max(table.real_width, max(positions.values()) + 1)) if at != label]
    numeric = {positions[name] for name in (*schema.number_columns(), schema.time) if name in positions}
    numeric -= {positions[name] for name in schema.booleans}
    cells = np.empty((len(places), len(kept)), object)
    for indices, chosen in _gather(table, places):
        for slot, at in enumerate(kept):
            cells[indices, slot] = _numbers(chosen[at], table.decimal) if at in numeric else _texts(chosen[at])
    by_position = table.named and schema.numbers is None
    matched = {} if by_position else {at: name for name, at in positions.items()}
    return [matched.get(at, table.names[at]) for at in kept], cells


def _gather(table: Table, places: np.ndarray) -> list[tuple[np.ndarray, pa.RecordBatch]]:
    """Indices into `places`, and those rows' cells. In one piece, unless a column's type changes along the table."""
    found, start = [], 0
    for batch in table.read(()):
        if len(inside := np.flatnonzero((start <= places) & (places < start + len(batch)))):
            cells = pa.record_batch({str(at): batch.others[at] for at in range(table.width)})
            found.append((inside, cells.take(places[inside] - start)))
        start += len(batch)
        if start > places.max(initial=0):
            break
    else:
        raise InputError(f"{table.name} has only {start:,} rows. Did it change while it was being read?")
    alike = (zip(*run, strict=True) for _, run in itertools.groupby(found, lambda piece: piece[1].schema))
    return [(np.concatenate(indices), pa.concat_batches(pieces)) for indices, pieces in alike]


def _texts(column: pa.Array) -> np.ndarray:
    if pa.types.is_timestamp(column.type):  # With its zone, and any fraction of a second.
        column = pc.replace_substring_regex(column.cast(pa.string()), r"\.0+([^0-9]|$)", r"\1")
    try:
        return np.array(as_text(column).to_pylist(), object)
    except pa.ArrowException:  # Lists and the like, in a column that the model ignores.
        return np.array(["" if cell is None else str(cell) for cell in column.to_pylist()], object)


def _numbers(column: pa.Array, decimal: str) -> np.ndarray:
    """As they were spelled, unless that would mean something else in the new file, as 1,5 or -$5 would."""
    texts = _texts(column)
    if pa.types.is_boolean(column.type):
        return _texts(column.cast(pa.uint8()))
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        values, unread = parse_numbers(column, decimal)
        for index in np.flatnonzero(~unread):
            text, value = texts[index], float(values[index])
            if "," in text or formula_safe(text) != text or not (math.isnan(value) or parse_number(text) == value):
                texts[index] = "" if math.isnan(value) else repr(value)
    return texts
