"""Reads rows for a model that is already trained."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from bbtf.data.cells.dates import shows_day_first
from bbtf.data.columns import load
from bbtf.data.convert import convert, numeric_positions, read_texts
from bbtf.data.digest import checked_rows
from bbtf.data.labels import UNLABELED, class_indices, label_texts
from bbtf.data.matching import fit_source, known_names, label_position, match
from bbtf.data.rows import Rows
from bbtf.data.schema import Schema
from bbtf.data.sources import Opened, Source, open_source
from bbtf.data.spool import Spool, stack
from bbtf.data.table import Matrix, Part, Table, slices
from bbtf.errors import InputError


def read_rows(source: Source, schema: Schema) -> Iterator[Rows]:
    """The source's rows in order, in chunks. A label column is ignored."""
    for rows, _ in _chunks(open_source(source, known_names(schema)), schema, labeled=False):
        yield rows


def read_with_labels(
    source: Source, schema: Schema, classes: Sequence[str], *, required: bool = False
) -> Iterator[tuple[Rows, np.ndarray]]:
    """The chunks of `read_rows`, and each row's class index: UNLABELED if it has no label, and past the last class
    if its label is no class. `required` refuses a source in which no row has a label."""
    opened, found = open_source(source, known_names(schema)), False
    indices: dict[str, int] = {}
    for rows, labels in _chunks(opened, schema, labeled=True):
        if labels is None and required:
            raise _no_labels(opened, schema)
        y = class_indices(
            np.full(len(rows), "") if labels is None else labels, classes, schema.unlabeled_value, indices
        )
        found |= bool((y != UNLABELED).any())
        yield rows, y
    if required and not found:
        raise InputError(f"{_name(opened)}: no row has a label.")


def read_whole(opened: Opened, schema: Schema, spool: Spool) -> Part | Rows:
    opened = fit_source(opened, schema)
    if isinstance(opened, Table):
        positions = match(opened, schema)
        return load(opened, positions, numeric_positions(schema, positions), spool)
    return opened if isinstance(opened, Rows) else checked_rows(opened)


def read_labels(opened: Opened, part: Part | Rows, schema: Schema) -> np.ndarray:
    """Each row's label as text."""
    if not len(part):
        raise InputError(f"{_name(opened)} has no rows.")
    if (labels := _stored_labels(opened)) is not None:
        return labels
    if isinstance(part, Rows) or (position := label_position(part.table, part.positions, schema)) is None:
        raise _no_labels(opened, schema)
    if position not in part.positions.values():
        part = load(part.table, {"label": position}, [], Spool())
    return _label_column(part, position)


def split(part: Part | Rows, mask: np.ndarray) -> tuple[Part | Rows, Part | Rows]:
    """The rows that `mask` marks, and the others."""
    if isinstance(part, Part):
        return part.split(mask)
    return _chosen(part, mask), _chosen(part, ~mask)


def _chosen(rows: Rows, mask: np.ndarray) -> Rows:
    """As rows[mask], for features that may be larger than memory."""
    if mask.all():
        return rows
    blocks = (rows.features[part][mask[part]] for part in slices(rows.features))
    features = stack(blocks, int(mask.sum()) * rows.features[:1].nbytes)
    return replace(replace(rows, features=np.empty((len(rows), 0)))[mask], features=features)


def _chunks(opened: Opened, schema: Schema, *, labeled: bool) -> Iterator[tuple[Rows, np.ndarray | None]]:
    """Rows, and if `labeled`, their labels as text where the source has any."""
    stored, start = _stored_labels(opened) if labeled else None, 0
    fitted = fit_source(opened, schema)
    chunks: Iterable[tuple[Rows, np.ndarray | None]]
    if isinstance(fitted, Table):
        chunks = _table_chunks(fitted, schema, labeled=labeled)
    else:
        chunks = ((rows, None) for rows in ([fitted] if isinstance(fitted, Rows) else map(Rows, fitted.chunks())))
    for rows, labels in chunks:
        yield rows, labels if stored is None else stored[start : start + len(rows)]
        start += len(rows)
    if not start and not isinstance(opened, Rows):
        raise InputError(f"{opened.name} has no rows.")


def _table_chunks(table: Table, schema: Schema, *, labeled: bool) -> Iterator[tuple[Rows, np.ndarray | None]]:
    positions = match(table, schema)
    label = label_position(table, positions, schema) if labeled else None
    for batch in table.read(numeric_positions(schema, positions)):
        part = Part(table, positions, [batch])
        schema = _with_date_orders(schema, part)
        labels = None if label is None else _label_column(part, label)
        yield convert([part], schema), labels


def _stored_labels(opened: Opened) -> np.ndarray | None:
    """The y of an .npz."""
    if not isinstance(opened, Matrix) or opened.labels is None:
        return None
    labels = label_texts(opened.labels, f"{opened.name}: y")
    if len(labels) != len(opened.values):
        raise InputError(f"{opened.name}: x has {len(opened.values):,} rows, but y has {len(labels):,} labels.")
    return labels


def _label_column(part: Part, position: int) -> np.ndarray:
    name = part.table.names[position]
    texts, codes = read_texts(replace(part, positions={name: position}), name)
    return np.array(texts, object)[codes]


def _no_labels(opened: Opened, schema: Schema) -> InputError:
    if not isinstance(opened, Table):
        return InputError(
            f"{_name(opened)} has no labels. Use a table with a label column, or an .npz that holds x and y."
        )
    column = f" {schema.label or 'label'!r}" if schema.numbers is not None else ""
    return InputError(f"{opened.name} has no label column{column}.")


def _name(opened: Opened) -> str:
    return getattr(opened, "name", "the data")


def _with_date_orders(schema: Schema, part: Part) -> Schema:
    """Where training left the order of day and month open, the first chunk to show it settles it for the file."""
    strings = tuple(
        replace(column, day_first=shows_day_first(read_texts(part, column.name)[0]))
        if column.kind == "date" and column.day_first is None
        else column
        for column in schema.strings
    )
    return replace(schema, strings=strings)
