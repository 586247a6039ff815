"""Rows as the graph takes them, and the labeled and unlabeled rows of one training job."""

from dataclasses import dataclass, field
from pathlib import Path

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
        strings = {name: as_input(np.asarray(values, dtype=object)) for name, values in self.strings.items()}
        return {"features": np.asarray(self.features, dtype=np.float32), **strings}


def holds_files(values: np.ndarray | pd.Index) -> bool:
    return len(values) > 0 and isinstance(values[0], Path)


def as_input(values: np.ndarray) -> np.ndarray:
    """As the graph takes them: numbers as float32, and image files as their bytes."""
    if holds_files(values):
        return np.array([path.read_bytes() for path in values], object)
    return values if values.dtype.hasobject else np.asarray(values, np.float32)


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
