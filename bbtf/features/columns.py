"""The first step of every chain."""

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from bbtf.data import Schema
from bbtf.data.schema import IMAGE
from bbtf.errors import InputError
from bbtf.features.encoding import Part, Sample, categories, dates, equality, sparse, text
from bbtf.layers.inputs.columns import Encode, Impute, side_by_side
from bbtf.layers.inputs.images import Decode
from bbtf.training import Context, FeatureLearner, Fitted, Problem
from bbtf.training.pool import block_rows

FIRST_ROWS = 2000
"""A sample of this size is enough if it has only numbers, and none of them is missing."""
FEWEST_ROWS, SAMPLE_ROWS, SAMPLE_CELLS = 200, 50_000, 2**23
IMPUTED_ROWS = 10_000
RARE_SHARE = 0.01
"""A column that is missing or present less often than this gets no indicator."""


class Columns(FeatureLearner):
    """Turns the raw inputs into rows of numbers. A recipe starts with it, whether it lists it or not."""

    takes = "inputs"
    random = False
    categories: NonNegativeInt = 512
    """Category values that get a column of their own, at most, over all columns."""
    indicators: NonNegativeInt = 128
    """Columns that say whether a value is missing, at most."""
    terms: NonNegativeInt = 256
    """Words and pairs of words that get a column of their own, at most, over all text columns."""
    topics: PositiveInt = 64
    """Axes that all the terms of a text are reduced to, at most."""
    equal: tuple[tuple[str, str], ...] | None = None
    """Pairs of columns to compare. By default, those that share values."""
    image_size: PositiveInt = 32
    """The side that image files are resized to, in pixels, for the steps that learn from the pixels themselves."""

    def fit(self, data: Problem, context: Context) -> Fitted:
        if data.chain:
            raise InputError("the step `columns` reads the raw inputs, so it must come first")
        if data.schema and data.schema.image_files:
            return Decode(IMAGE.input, self.image_size)
        return self.encoding(data, context)

    def encoding(self, data: Problem, context: Context) -> Encode:
        rows = max(FEWEST_ROWS, SAMPLE_CELLS // data.pool.width)
        first = Sample.of(data.pool, min(rows, FIRST_ROWS))
        schema = data.schema or Schema(first.features.shape[1:])
        if len(schema.shape) > 1:
            fill = _fills(first.features.reshape(len(first.features), -1)).reshape(schema.shape)
            return Encode([], Impute().holding(schema.shape, fill))
        sample = first
        if schema.strings or np.isnan(first.features).any():
            sample = Sample.of(data.pool, min(rows, SAMPLE_ROWS))
        parts = self.parts(sample, schema)
        layers = [part.layer for part in parts]
        names = [*schema.number_columns(), *(name for part in parts for name in part.names)]
        size, count = block_rows(len(names)), min(len(sample.features), IMPUTED_ROWS)
        x = np.concatenate([side_by_side(layers, sample.tensors(at, at + size)) for at in range(0, count, size)])
        flagged = _flagged(np.isnan(x), self.indicators)
        names += [f"{names[position]}:missing" for position in flagged]
        context.note(width=len(names))
        return Encode(layers, Impute(flagged).holding(x.shape[1], _fills(x)), names)

    def parts(self, sample: Sample, schema: Schema) -> list[Part]:
        def of(kind: str) -> list:
            return [column for column in schema.strings if column.kind == kind]

        parts = equality.fit(sample, schema, self.equal)
        if of("category"):
            parts.append(categories.fit(sample, of("category"), self.categories))
        if of("date"):
            parts.append(dates.fit(sample, of("date")))
        if of("text"):
            parts.append(text.fit(sample, of("text"), self.terms, self.topics))
        return parts + [sparse.fit(sample, column, self.terms, self.topics) for column in of("sparse")]


def _fills(x: np.ndarray) -> np.ndarray:
    """Each column's mean. A column of one value and blanks is a tick box, so there a blank gets another value."""
    present = np.isfinite(x)
    if present.all():
        return x.mean(0, dtype=np.float64)
    counts = present.sum(0)
    means = np.sum(x, axis=0, dtype=np.float64, where=present) / np.maximum(counts, 1)
    ticked = (np.fmin.reduce(x) == np.fmax.reduce(x)) & (counts > 1) & (counts < len(x))
    return np.where(ticked, means == 0, means)


def _flagged(missing: np.ndarray, most: int) -> list[int]:
    """Of the columns that are missing in the same rows, the first. Those nearest to half missing are preferred."""
    shares = missing.mean(0)
    balance, patterns = np.minimum(shares, 1 - shares), {}  # type: ignore[var-annotated]
    for position in np.argsort(-balance, kind="stable")[: np.sum(balance >= RARE_SHARE)]:
        patterns.setdefault(np.packbits(missing[:, position]).tobytes(), int(position))
    return sorted(list(patterns.values())[:most])
