"""What an encoding is fitted from, and what it gives."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from bbtf.layers.base import Layer
from bbtf.training import Pool


@dataclass(frozen=True)
class Part:
    """A layer from the raw inputs to some columns, which are NaN where missing, and those columns' names."""

    layer: Layer
    names: list[str]


@dataclass(frozen=True)
class Sample:
    """Raw rows of the pool."""

    inputs: dict[str, np.ndarray]
    groups: np.ndarray | None

    @classmethod
    def of(cls, pool: Pool, count: int) -> "Sample":
        blocks = list(pool.blocks(count))
        inputs, groups = [rows.inputs() for rows in blocks], [rows.groups for rows in blocks]
        return cls(
            {name: np.concatenate([block[name] for block in inputs]) for name in inputs[0]},
            None if any(block is None for block in groups) else np.concatenate(groups),
        )

    @property
    def features(self) -> np.ndarray:
        return self.inputs["features"]

    def tensors(self, start: int, stop: int) -> dict[str, tf.Tensor]:
        return {name: tf.constant(values[start:stop]) for name, values in self.inputs.items()}


def with_end(keys: np.ndarray) -> np.ndarray:
    """Sorted keys as a vocabulary: see `bbtf.layers.inputs.strings.find`."""
    return np.append(keys.astype(np.int64), np.iinfo(np.int64).max)
