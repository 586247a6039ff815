"""Reads the labeled rows and the pool of one training job."""

import itertools
import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from bbtf.data.cells.formulas import unguarded
from bbtf.data.cells.marks import NumberStyle
from bbtf.data.columns import Columns, read_times
from bbtf.data.convert import convert
from bbtf.data.formats.frames import open_frame
from bbtf.data.formats.images import Images, names_images
from bbtf.data.formats.sparse import SparseMatrix, sparse_schema
from bbtf.data.labels import UNLABELED, class_indices, find_classes, label_texts
from bbtf.data.leaks import without_leaks
from bbtf.data.matching import fit_source, match
from bbtf.data.names import listed, name_key
from bbtf.data.options import ReadOptions
from bbtf.data.parts import Part, load
from bbtf.data.prediction import read_labels
from bbtf.data.rows import Rows, TrainingData
from bbtf.data.schema import IMAGE, Schema
from bbtf.data.sources import Opened, Source, open_source
from bbtf.data.spool import stack
from bbtf.data.table import Matrix, Table, slices
from bbtf.errors import InputError

log = logging.getLogger(__name__)


def read_training(
    labeled: Sequence[Source], unlabeled: Sequence[Source] = (), options: ReadOptions | None = None
) -> TrainingData:
    """The first labeled source sets the columns. Rows with an empty label join the pool."""
    options = options or ReadOptions()
    if not labeled:
        raise InputError("There is no labeled file.")
    opened = _open_labeled(labeled, options)
    schema, parts = _read(opened, unlabeled, options, has_labels=True)
    labels = [
        read_labels(source, part if isinstance(part, Part) else None, schema, slice(None), required=True)
        for source, part in zip(opened, parts, strict=False)
    ]
    where = ", ".join(getattr(source, "name", "the labeled data") for source in opened)
    if schema.label is not None:
        where += f", column {schema.label!r}"
    exact = {name_key(name): kind for name, kind in options.kinds.items()}.get(name_key(schema.label or "y"))
    classes = find_classes(where, np.concatenate(labels), schema.unlabeled_value, exact == "category")
    return _divide(schema, parts, labels, classes, options)


def from_arrays(
    x: Any,
    y: Any,
    unlabeled: Source | Sequence[Source] | None = None,
    options: ReadOptions | None = None,
    groups: Any = None,
) -> TrainingData:
    """As `read_training`, with the labels apart from the rows. None, NaN and "" mark a row as unlabeled."""
    options = options or ReadOptions()
    if y is None:
        raise InputError("Training requires y to be passed, but the target y is None.")
    first, labels = open_source(x, options.columns(), "x"), label_texts(y)
    schema, parts = _read([first], _as_sources(unlabeled), options, has_labels=False)
    group_texts = None if groups is None else label_texts(groups, "groups")
    for name, values in (("y", labels), ("groups", group_texts)):
        if values is not None and len(values) != len(parts[0]):
            raise InputError(f"x has {len(parts[0]):,} rows, but {name} has {len(values):,} values.")
    label = getattr(y, "name", None)
    if isinstance(label, str) and schema.numbers is not None and label not in schema.columns:
        schema = replace(schema, label=label)
    classes = find_classes("y", labels, schema.unlabeled_value, options.kinds.get("y") == "category", fold=False)
    data = _divide(schema, parts, [labels], classes, options)
    if group_texts is None:
        return data
    has_label = class_indices(labels, classes, schema.unlabeled_value) != UNLABELED
    return replace(data, labeled=replace(data.labeled, groups=group_texts[has_label]))


def _as_sources(unlabeled: Any) -> Sequence[Source]:
    if names_images(unlabeled):
        return [unlabeled]
    several = isinstance(unlabeled, list | tuple) and all(
        isinstance(item, str | os.PathLike | Rows) or getattr(item, "ndim", 0) > 1 for item in unlabeled
    )
    return unlabeled if several else [] if unlabeled is None else [unlabeled]


def _names(first: Opened) -> tuple[str, ...]:
    return tuple(map(unguarded, filter(None, first.header or ()))) if isinstance(first, Table) else ()


def _open_labeled(sources: Sequence[Source], options: ReadOptions) -> list[Opened]:
    """The one that sets the columns comes first. A file from `suggest` with made-up names leaves that to another."""
    suggested: list[Opened] = []
    for source in sources:
        first = open_source(source, options.columns(), "the labeled data")
        if not (isinstance(first, Table) and first.has_made_up_names):
            break
        suggested.append(first)
    else:
        return suggested
    if type(first) is Matrix and first.labels is None and first.values.ndim == 2 and options.label:
        first = open_frame(first.name, pd.DataFrame(first.values, copy=False))
    later = [open_source(source, _names(first), "the labeled data") for source in sources[len(suggested) + 1 :]]
    return [first, *suggested, *later]


def _read(
    labeled: list[Opened], unlabeled: Sequence[Source], options: ReadOptions, *, has_labels: bool
) -> tuple[Schema, list[Part | Rows]]:
    """Each source whole, the labeled ones first. `has_labels` says whether the labels are in a column."""
    first = labeled[0]
    sources = labeled + [open_source(source, _names(first), "the unlabeled data") for source in unlabeled]
    loaded: dict[int, Part] = {}
    if isinstance(first, Table):
        schema, loaded = Columns(first, options, has_labels).read(sources)
    elif named := [name for name in options.columns() if name != "y"]:
        raise InputError(f"An array has no column names, so the options can't refer to {listed(named)}.")
    elif isinstance(first, Images):
        schema = Schema((0,), (), (IMAGE,), unlabeled_value=options.unlabeled_value, number_style=NumberStyle())
    elif isinstance(first, SparseMatrix):
        schema = sparse_schema(sources, options.unlabeled_value)
    else:
        shape = (first.values if isinstance(first, Matrix) else first.features).shape[1:]
        schema = Schema(shape, unlabeled_value=options.unlabeled_value, number_style=NumberStyle())
    parts = [loaded.pop(index) if index in loaded else _whole(source, schema) for index, source in enumerate(sources)]
    for index, source in enumerate(sources):
        if not len(parts[index]) and index < len(labeled):
            raise InputError(f"{getattr(source, 'name', 'x')} has no rows.")
        if not len(parts[index]) and isinstance(source, Table):
            log.info("%s has no rows.", source.name)
    return schema, parts


def _whole(source: Opened, schema: Schema) -> Part | Rows:
    source = fit_source(source, schema)
    if isinstance(source, Table):
        return load([match(source, schema, training=True)], schema.plain_numbers())[0]
    if isinstance(source, Rows):
        return source
    if isinstance(source, Images):
        return source.rows()
    if isinstance(source, SparseMatrix):
        return Rows(stack(itertools.chain([np.empty((0, *schema.shape), np.float32)], source.chunks())))
    for _ in source.chunks():  # This pass refuses infinities.
        pass
    return Rows(source.values)


def _divide(
    schema: Schema, parts: list[Part | Rows], labels: list[np.ndarray], classes: tuple[str, ...], options: ReadOptions
) -> TrainingData:
    """`labels` are those of the first parts. This empties `parts`, so that their cells are freed."""
    indices = [class_indices(texts, classes, schema.unlabeled_value) for texts in labels]
    masks = [y != UNLABELED for y in indices] + [np.zeros(len(part), bool) for part in parts[len(labels) :]]
    tables = []
    for times in read_times(parts, masks, schema.time, options.day_first):
        part = parts.pop(0)
        tables.append(replace(convert(part, schema), times=times) if isinstance(part, Part) and len(part) else part)
    rows, pool = _gather(tables, masks, schema), _gather(tables, [~mask for mask in masks], schema)
    if schema.group is not None and rows.groups is None:
        raise InputError(f"Every labeled file needs the column {schema.group!r} (--group).")
    y = np.concatenate([found[found != UNLABELED] for found in indices])
    sizes = [f"{name} ({size:,})" for name, size in zip(classes, np.bincount(y).tolist(), strict=True)]
    log.info("%s labeled and %s unlabeled rows. Classes: %s", f"{len(y):,}", f"{len(pool):,}", listed(sizes, 12))
    return without_leaks(TrainingData(schema, rows, y, classes, pool), options.kinds)


def _gather(tables: list[Any], masks: list[np.ndarray], schema: Schema) -> Rows:
    """The rows that the masks mark. Their features may be larger than memory."""
    chosen = [(rows, mask) for rows, mask in zip(tables, masks, strict=True) if mask.any()]
    if len(chosen) == 1 and chosen[0][1].all():
        return chosen[0][0]
    pixels = {rows.features.dtype.name for rows, _ in chosen} == {"uint8"}
    blocks = (rows.features[part][mask[part]] for rows, mask in chosen for part in slices(rows.features))
    features = stack(itertools.chain([np.empty((0, *schema.shape), np.uint8 if pixels else np.float32)], blocks))
    rest = [replace(rows, features=np.empty((len(rows), 0)))[mask] for rows, mask in chosen]
    none = pd.Categorical([], pd.Index([], dtype=object))
    strings = {c.input: union_categoricals([rows.strings[c.input] for rows in rest] or [none]) for c in schema.strings}
    extras = ([getattr(rows, name) for rows in rest] for name in ("ids", "groups", "times"))
    joined = (np.concatenate(own) if own and all(part is not None for part in own) else None for own in extras)
    return Rows(features, strings, *joined)
