"""Columns that only labeled rows fill, such as a labeling tool's reviewer. New rows won't have them."""

import logging
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from bbtf.data.cells.text import is_missing
from bbtf.data.names import listed, name_key
from bbtf.data.rows import Rows, TrainingData
from bbtf.data.spool import stack
from bbtf.data.table import batch_rows, slices
from bbtf.errors import InputError

log = logging.getLogger(__name__)

SAMPLE_ROWS = 1000
RARER = 20
"""A leak is filled so many times less often in the pool, where a few rows may have been opened and skipped."""
EXPECTED_CELLS = 10
"""The pool is too small to judge a column unless it would have had this many values, at the labeled rows' rate."""


def without_leaks(data: TrainingData, kept: Collection[str]) -> TrainingData:
    """`kept` columns stay in any case. An array must keep its shape, so there a leak is emptied instead."""
    schema = data.schema
    if len(data.pool) < EXPECTED_CELLS or len(schema.shape) > 1 or not (schema.columns or schema.shape[0]):
        return data
    labeled, pool = _filled(data.labeled), _filled(data.pool)
    leaking = (RARER * pool <= labeled) & (labeled * _sample_size(data.pool) >= EXPECTED_CELLS)
    names, keys = (*schema.number_columns(), *(column.name for column in schema.strings)), set(map(name_key, kept))
    leaks = [names[at] for at in np.flatnonzero(leaking) if name_key(names[at]) not in keys]
    if not leaks:
        return data
    if len(leaks) == len(names):
        raise InputError(f"The unlabeled rows have no values in any column that is a feature: {listed(leaks)}.")
    log.warning("Left out, as only the labeled rows have values there: %s. To keep one, pass --kind.", listed(leaks))
    stays = ~np.isin(schema.number_columns(), leaks)
    if not schema.columns or (schema.numbers is None and not schema.label):
        emptied = np.where(stays, data.labeled.features, np.float32(np.nan))
        return replace(data, labeled=replace(data.labeled, features=emptied))
    schema = replace(
        schema,
        shape=(int(stays.sum()),),
        numbers=schema.numbers and tuple(name for name in schema.numbers if name not in leaks),
        strings=tuple(column for column in schema.strings if column.name not in leaks),
        unused=(*schema.unused, *leaks),
    )

    def narrowed(rows: Rows) -> Rows:
        blocks = (rows.features[part][:, stays] for part in slices(rows.features))
        strings = {column.input: rows.strings[column.input] for column in schema.strings}
        return replace(rows, features=rows.features if stays.all() else stack(blocks), strings=strings)

    return replace(data, schema=schema, labeled=narrowed(data.labeled), pool=narrowed(data.pool))


def _sample_size(rows: Rows) -> int:
    return min(len(rows), SAMPLE_ROWS, batch_rows(rows.features.shape[1]))


def _filled(rows: Rows) -> np.ndarray:
    """For each column of numbers and then of strings, the share of a sample of rows that has a value."""
    sample = rows[np.sort(np.random.default_rng(0).choice(len(rows), _sample_size(rows), replace=False))]
    strings = [np.mean([not is_missing(str(cell)) for cell in column.tolist()]) for column in sample.strings.values()]
    return np.r_[1 - np.isnan(sample.features).mean(0), strings]
