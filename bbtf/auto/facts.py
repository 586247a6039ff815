"""All that the plan knows about a job: cheap to find, and plain data."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from bbtf.auto.policy import Policy
from bbtf.data import TrainingData
from bbtf.evaluation.metrics import MetricName
from bbtf.features.view import looks_tabular
from bbtf.training import Context, Problem

Kind = Literal["table", "signal"]


@dataclass(frozen=True)
class Facts:
    """A job's data and machine.

    Args:
        labeled: Rows with a label.
        unlabeled: Rows in the pool.
        columns: The numbers in a row, once categories, dates and text are encoded.
        classes: Different labels.
        kind: A `signal` is an image, or wide rows that mix one, as behind a random matrix.
        strings: Whether any column is a category, a date or a text.
        text: Whether any is a text.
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
    text: bool = False
    groups: int | None = None
    rarest: int | None = None
    ordered: bool = False
    metric: MetricName = "accuracy"
    cores: int = 2


def describe(data: TrainingData, encoded: Problem, context: Context, policy: Policy) -> Facts:
    """`encoded` is the data after `Columns`."""
    labeled, strings = data.labeled, data.schema.strings
    group = pd.Series(np.arange(len(labeled)) if labeled.groups is None else labeled.groups)
    is_table = encoded.x.ndim == 2 and (encoded.width <= policy.table_columns or looks_tabular(encoded))
    return Facts(
        labeled=len(labeled),
        unlabeled=len(data.pool),
        columns=encoded.width,
        classes=len(data.classes),
        kind="table" if is_table else "signal",
        strings=bool(strings),
        text=any(column.kind == "text" for column in strings),
        groups=group.nunique(),
        rarest=int(group.groupby(data.y).nunique().min()),
        ordered=labeled.times is not None,
        metric=context.metric.name,
        cores=context.threads,
    )
