"""All that the plan knows about a job: cheap to find, and plain data."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from bbtf.auto.policy import Policy
from bbtf.data import TrainingData
from bbtf.evaluation.metrics import MetricName
from bbtf.features.pretrained import encodable
from bbtf.features.view import looks_tabular
from bbtf.training import Context, Problem

Kind = Literal["table", "embedding", "signal"]


@dataclass(frozen=True)
class Facts:
    """A job's data and machine.

    Args:
        labeled: Rows with a label.
        unlabeled: Rows in the pool.
        columns: The numbers in a row, once categories, dates and text are encoded.
        classes: Different labels.
        kind: An `embedding` is a dense vector whose direction matters. A `signal` is an image, or wide rows that mix
            one, as behind a random matrix. All else is a `table`.
        strings: Whether any column is a category, a date or a text.
        texts: How many are texts.
        others: How many columns are neither text nor image.
        sparse: Whether the rows are a large sparse matrix, as counts of words are.
        side: For images, the length of their shorter side.
        groups: How many independent labeled rows or groups there are. By default each row is one.
        rarest: How many of those the rarest class has. By default the classes are equal.
        ordered: Whether the rows are in time order.
        metric: What the job aims at.
        cores: Folds that can be fitted side by side.
    """

    labeled: int
    unlabeled: int
    columns: int
    classes: int = 2
    kind: Kind = "table"
    strings: bool = False
    texts: int = 0
    others: int = 0
    sparse: bool = False
    side: int = 0
    groups: int | None = None
    rarest: int | None = None
    ordered: bool = False
    metric: MetricName = "accuracy"
    cores: int = 2


def describe(data: TrainingData, encoded: Problem, context: Context, policy: Policy) -> Facts:
    """`encoded` is the data after `Columns`."""
    labeled, strings = data.labeled, data.schema.strings
    group = pd.Series(np.arange(len(labeled)) if labeled.groups is None else labeled.groups)
    images = encodable(data.schema) == "images"
    return Facts(
        labeled=len(labeled),
        unlabeled=len(data.pool),
        columns=encoded.width,
        classes=len(data.classes),
        kind=kind_of(encoded, policy),
        strings=bool(strings),
        texts=(texts := sum(column.kind == "text" for column in strings)),
        others=0 if images else data.schema.shape[0] + len(strings) - texts,
        sparse=any(column.kind == "sparse" for column in strings),
        side=min(encoded.x.shape[1:3]) if images else 0,
        groups=group.nunique(),
        rarest=int(group.groupby(data.y).nunique().min()),
        ordered=labeled.times is not None,
        metric=context.metric.name,
        cores=context.threads,
    )


def kind_of(encoded: Problem, policy: Policy) -> Kind:
    if encoded.x.ndim > 2:
        return "signal"
    if encoded.width >= policy.embedding_columns and is_embedding(encoded.pool.sample(500), policy.embedding_spread):
        return "embedding"
    return "table" if encoded.width <= policy.table_columns or looks_tabular(encoded) else "signal"


def is_embedding(rows: np.ndarray, spread: float) -> bool:
    """Whether the rows have about one length, and their columns are dense, correlated, and on one scale near 0."""
    rows = rows[:, :4096].astype(np.float64)
    centered, lengths = rows - rows.mean(0), np.linalg.norm(rows, axis=1)
    deviations, repeated = centered.std(0), np.mean(rows == np.median(rows, axis=0))
    # Independent columns would make the rows' inner products vary this much.
    independent = np.sum(deviations**4)
    return bool(
        lengths.std() < spread * lengths.mean() < 5 * spread * np.linalg.norm(deviations)
        and repeated < 0.1
        and np.quantile(deviations, 0.95) < 3 * np.median(deviations)
        and np.mean(np.sum(centered[1:] * centered[:-1], axis=1) ** 2) > 1.4 * independent
    )
