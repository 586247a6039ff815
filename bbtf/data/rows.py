"""Rows as the graph takes them, and the labeled and unlabeled rows of one training job."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bbtf.data.schema import Schema


@dataclass(frozen=True)
class Rows:
    """Some rows, as the inputs of the graph."""

    features: np.ndarray
    """Rows by `Schema.shape`, NaN where missing. Any numeric dtype, and possibly mapped from a file."""
    strings: dict[str, pd.Categorical] = field(default_factory=dict)
    """By `StringColumn.input`."""
    ids: np.ndarray | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    """Numbers that rise with time, for time-ordered folds."""

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, index: slice | np.ndarray) -> "Rows":
        extras = (None if values is None else values[index] for values in (self.ids, self.groups, self.times))
        return Rows(self.features[index], {name: values[index] for name, values in self.strings.items()}, *extras)

    def inputs(self) -> dict[str, np.ndarray]:
        """The inputs of the `serving_default` signature."""
        strings = {name: np.asarray(values, dtype=object) for name, values in self.strings.items()}
        return {"features": np.asarray(self.features, dtype=np.float32), **strings}


@dataclass(frozen=True)
class TrainingData:
    """The labeled rows, their classes, and the pool of unlabeled rows."""

    schema: Schema
    labeled: Rows
    y: np.ndarray
    """For each labeled row, an index into `classes`."""
    classes: tuple[str, ...]
    """The labels as the user spelled them, sorted: by value if all are numbers."""
    pool: Rows
