"""Reads rows for a model that is already trained."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bbtf.data.convert import convert
from bbtf.data.formats.images import Images
from bbtf.data.labels import UNLABELED, class_indices, label_texts
from bbtf.data.matching import fit_source, known_names, label_position, match
from bbtf.data.parts import Part
from bbtf.data.rows import Rows
from bbtf.data.schema import Schema
from bbtf.data.sources import Opened, Source, open_source
from bbtf.data.table import Matrix, Table
from bbtf.errors import InputError


def read_rows(source: Source, schema: Schema) -> Iterator[Rows]:
    """The source's rows in order, in chunks. A label column is ignored."""
    return (rows for rows, _ in _chunks(open_source(source, known_names(schema)), schema))


def read_with_labels(
    source: Source, schema: Schema, classes: Sequence[str], *, required: bool = False
) -> Iterator[tuple[Rows, np.ndarray]]:
    """The chunks of `read_rows`, and each row's class index: UNLABELED if it has no label, and past the last class
    if its label is no class. `required` refuses a source in which no row has a label."""
    opened, found, start = open_source(source, known_names(schema)), False, 0
    opened = fit_source(opened, schema) if schema.image_files else opened
    indices: dict[str, int] = {}
    for rows, part in _chunks(opened, schema):
        labels = read_labels(opened, part, schema, slice(start, start + len(rows)), required)
        y = class_indices(labels if len(labels) else np.full(len(rows), ""), classes, schema.unlabeled_value, indices)
        if isinstance(opened, Images) and not required:  # The subfolders of a pool needn't be classes.
            y[y >= len(classes)] = UNLABELED
        found, start = found or bool((y != UNLABELED).any()), start + len(rows)
        yield rows, y
    if required and not found:
        raise InputError(f"{getattr(opened, 'name', 'the data')}: no row has a label.")


def read_labels(opened: Opened, part: Part | None, schema: Schema, rows: slice, required: bool) -> np.ndarray:
    """As text: the label column of a table's `part`, or these `rows` of an .npz or a folder. Empty if none."""
    if isinstance(opened, Matrix) and opened.labels is not None:
        return label_texts(opened.labels[rows], f"{opened.name}: y")
    if schema.image_files and isinstance(images := fit_source(opened, schema), Images):
        if required and isinstance(opened, Images) and not any(images.labels):
            raise InputError(f"{images.name} has no labels. Put the images in one subfolder for each class.")
        return np.array(images.labels[rows], object)
    if part is not None and (position := label_position(part.table, part.positions, schema)) is not None:
        texts, codes = replace(part, positions={"label": position}).texts("label")
        return np.array(texts, object)[codes]
    if not required:
        return np.empty(0, object)
    if isinstance(opened, Table):
        raise InputError(f"{opened.name} has no label column" + (f" {schema.label!r}." if schema.label else "."))
    name = getattr(opened, "name", "the data")
    raise InputError(f"{name} has no labels. Use a table with a label column, or an .npz that holds x and y.")


def _chunks(opened: Opened, schema: Schema) -> Iterator[tuple[Rows, Part | None]]:
    """Rows, and for a table the cells that they came from."""
    fitted, rows = fit_source(opened, schema), None
    if isinstance(fitted, Table):
        for part in match(fitted, schema).chunks(schema.plain_numbers()):
            yield (rows := convert(part, schema)), part
    elif isinstance(fitted, Images):
        for rows in fitted.chunks():
            yield rows, None
    else:
        for rows in [fitted] if isinstance(fitted, Rows) else map(Rows, fitted.chunks()):
            yield rows, None
    if rows is None and not isinstance(opened, Rows):
        raise InputError(f"{opened.name} has no rows.")
