"""Reads the labeled rows and the pool of one training job."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bbtf.data.cells.formulas import unguarded
from bbtf.data.columns import Columns
from bbtf.data.convert import convert
from bbtf.data.formats.frames import open_frame
from bbtf.data.labels import UNLABELED, class_indices, find_classes, label_texts
from bbtf.data.matching import feature_names, require_columns
from bbtf.data.names import listed, name_key
from bbtf.data.options import ReadOptions
from bbtf.data.prediction import read_labels, read_whole, split
from bbtf.data.rows import Rows, TrainingData
from bbtf.data.schema import Schema
from bbtf.data.sources import Opened, Source, open_source
from bbtf.data.spool import Spool
from bbtf.data.table import Matrix, Part, Table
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
    schema, parts = _read(opened + _open_pool(unlabeled, opened[0]), options, labeled=True)
    labels = [read_labels(source, part, schema) for source, part in zip(opened, parts, strict=False)]
    where = ", ".join(getattr(source, "name", "the labeled data") for source in opened)
    if schema.label is not None:
        where += f", column {schema.label!r}"
    kinds = {name_key(name): kind for name, kind in options.kinds.items()}
    return _divide(schema, parts, labels, where, exact=kinds.get(name_key(schema.label or "y")) == "category")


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
    first = open_source(x, options.columns(), "x")
    labels = label_texts(y)
    schema, parts = _read([first, *_open_pool(_as_sources(unlabeled), first)], options, labeled=False)
    if not len(parts[0]):
        raise InputError("x has no rows.")
    group_texts = None if groups is None else label_texts(groups, "groups")
    for name, values in (("y", labels), ("groups", group_texts)):
        if values is not None and len(values) != len(parts[0]):
            raise InputError(f"x has {len(parts[0]):,} rows, but {name} has {len(values):,} values.")
    if (
        isinstance(y, pd.Series)
        and isinstance(y.name, str)
        and schema.numbers is not None
        and y.name not in schema.columns
    ):
        schema = replace(schema, label=y.name)
    data = _divide(schema, parts, [labels], "y", exact=options.kinds.get("y") == "category", fold=False)
    if group_texts is None:
        return data
    has_label = class_indices(labels, data.classes, schema.unlabeled_value) != UNLABELED
    return replace(data, labeled=replace(data.labeled, groups=group_texts[has_label]))


def _as_sources(unlabeled: Any) -> Sequence[Source]:
    if unlabeled is None:
        return []
    if isinstance(unlabeled, list | tuple) and all(
        isinstance(item, str | os.PathLike | Rows) or getattr(item, "ndim", 0) > 1 for item in unlabeled
    ):
        return unlabeled
    return [unlabeled]


def _names(first: Opened) -> tuple[str, ...]:
    return tuple(map(unguarded, filter(None, first.header or ()))) if isinstance(first, Table) else ()


def _open_labeled(sources: Sequence[Source], options: ReadOptions) -> list[Opened]:
    """The one that sets the columns comes first. A file from `suggest` with made-up names leaves that to another."""
    handed_back: list[Opened] = []
    for source in sources:
        first = open_source(source, options.columns(), "the labeled data")
        if not (isinstance(first, Table) and first.handed_back):
            break
        handed_back.append(first)
    else:
        return handed_back
    if isinstance(first, Matrix) and first.labels is None and first.values.ndim == 2 and options.label:
        first = open_frame(first.name, pd.DataFrame(first.values, copy=False), ())
    later = [open_source(source, _names(first), "the labeled data") for source in sources[len(handed_back) + 1 :]]
    return [first, *handed_back, *later]


def _open_pool(sources: Sequence[Source], first: Opened) -> list[Opened]:
    return [open_source(source, _names(first), "the unlabeled data") for source in sources]


def _read(sources: list[Opened], options: ReadOptions, *, labeled: bool) -> tuple[Schema, list[Part | Rows]]:
    """`labeled` says whether the labels are in the first source."""
    first, spool = sources[0], Spool()
    if not isinstance(first, Table):
        if named := [name for name in options.columns() if name != "y"]:
            raise InputError(f"An array has no column names, so the options can't refer to {listed(named)}.")
        values = first.values if isinstance(first, Matrix) else first.features
        schema = Schema(values.shape[1:], unlabeled_value=options.unlabeled_value)
        return schema, [read_whole(source, schema, spool) for source in sources]
    columns = Columns(first, options, spool, labeled=labeled)
    loaded = [columns.load(source) if isinstance(source, Table) else None for source in sources]
    tables = [part for part in loaded if part is not None]
    if not len(tables[0]):
        raise InputError(f"{first.name} has no rows.")
    schema = columns.infer(tables)
    for part in tables:
        require_columns(part.table, part.positions, feature_names(schema))
    columns.read_times(tables)
    return schema, [
        read_whole(source, schema, spool) if part is None else part
        for source, part in zip(sources, loaded, strict=True)
    ]


def _divide(
    schema: Schema, parts: list[Part | Rows], labels: list[np.ndarray], where: str, *, exact: bool, fold: bool = True
) -> TrainingData:
    """`labels` are those of the first parts. The other parts are unlabeled."""
    classes = find_classes(where, np.concatenate(labels), schema.unlabeled_value, exact, fold and not exact)
    indices = [class_indices(texts, classes, schema.unlabeled_value) for texts in labels]
    halves = [split(part, y != UNLABELED) for part, y in zip(parts, indices, strict=False)]
    for part in parts[len(labels) :]:
        if isinstance(part, Part) and not len(part):
            log.info("%s has no rows.", part.table.name)
    _check_times([labeled for labeled, _ in halves], schema.time)
    rows = convert([labeled for labeled, _ in halves], schema)
    if schema.group is not None and rows.groups is None:
        raise InputError(f"{where}: every labeled file needs the column {schema.group!r} (--group).")
    pool = convert([*(rest for _, rest in halves), *parts[len(labels) :]], schema)
    y = np.concatenate(indices)
    y = y[y != UNLABELED]
    sizes = [f"{name} ({size:,})" for name, size in zip(classes, np.bincount(y).tolist(), strict=True)]
    log.info("%s labeled and %s unlabeled rows. Classes: %s", f"{len(y):,}", f"{len(pool):,}", listed(sizes, 12))
    return TrainingData(schema, rows, y, classes, pool)


def _check_times(labeled: list[Part | Rows], time: str | None) -> None:
    if time is None:
        return
    for part in filter(len, labeled):
        if isinstance(part, Rows) or part.times is None:
            raise InputError(f"Every labeled file needs the column {time!r} (--time).")
        if np.isnan(part.times).any():
            raise part.refusal(time, np.isnan(part.times), "is no time, and every labeled row needs one (--time).")
