"""Unlabeled rows, passed through the chain only when a step asks for them."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras

from bbtf.data import Rows
from bbtf.data.rows import holds_files
from bbtf.training.once import Once

Table = np.ndarray | Rows
"""Raw `Rows` until the first step of a chain has encoded them, and float32 arrays after it."""

BLOCK_ROWS, BLOCK_CELLS = 2048, 2**22
FILE_CELLS = 2**17
"""What an image file counts as, so that a block reads only 32 of them into memory."""
CACHED_CELLS = 2**26
SAMPLE_CELLS = 2**27
"""A sample is cut to this many numbers, half a GiB."""


def cells(rows: Table) -> int:
    """The values in one row."""
    if isinstance(rows, Rows):
        strings = sum(FILE_CELLS if holds_files(column.categories) else 1 for column in rows.strings.values())
        return math.prod(rows.features.shape[1:]) + strings
    return math.prod(rows.shape[1:])


def block_rows(width: int) -> int:
    return max(1, min(BLOCK_ROWS, BLOCK_CELLS // max(width, 1)))


def join(blocks: Iterator[np.ndarray], count: int) -> np.ndarray:
    """Like np.concatenate, without holding the blocks and the result at once."""
    first = next(blocks)
    if len(first) == count:
        return first
    joined, start = np.empty((count, *first.shape[1:]), first.dtype), len(first)
    joined[:start] = first
    for block in blocks:
        joined[start : start + len(block)] = block
        start += len(block)
    return joined


def tensors(rows: Table) -> tf.Tensor | dict[str, tf.Tensor]:
    return tf.nest.map_structure(tf.constant, rows.inputs() if isinstance(rows, Rows) else rows)


def apply(layer: tf_keras.layers.Layer, rows: Table) -> np.ndarray:
    """The layer's output for any number of rows, computed a block at a time, or by its `on_rows` if it has one."""
    if hasattr(layer, "on_rows"):
        return layer.on_rows(rows)
    size = block_rows(cells(rows))
    blocks = (rows[start : start + size] for start in range(0, max(len(rows), 1), size))
    return join((np.asarray(layer(tensors(block))) for block in blocks), len(rows))


class Pool:
    """Rows in a fixed random order, so that the first n are a fair sample.

    Args:
        size: The number of rows.
        width: The values in one row.
        blocks: Given a count, yields that many of the first rows, a block at a time.
        keep: Hold samples in memory: for rows that are narrower than their source, or slow to compute.
    """

    def __init__(self, size: int, width: int, blocks: Callable[[int], Iterator[Any]], keep: bool = False) -> None:
        self.size, self.width, self._blocks, self._keep = size, width, blocks, keep
        self.once = Once()
        """Computes something that depends on these rows alone, and shares it between folds."""
        self._after: dict[tf_keras.layers.Layer, Pool] = {}

    @classmethod
    def of(cls, *parts: Table, seed: int, without: Sequence[int] | np.ndarray = ()) -> "Pool":
        ends = np.cumsum([len(part) for part in parts])
        order, size = np.random.default_rng(seed).permutation(ends[-1]), block_rows(cells(parts[0]))
        order = order[~np.isin(order, without)]

        def blocks(count: int) -> Iterator[Table]:
            for start in range(0, count, size):
                chosen = order[start : min(start + size, count)]
                home = np.searchsorted(ends, chosen, side="right")
                for k in np.unique(home):
                    yield parts[k][chosen[home == k] - (ends[k] - len(parts[k]))]

        return cls(len(order), cells(parts[0]), blocks)

    def __len__(self) -> int:
        return self.size

    def blocks(self, count: int) -> Iterator[Any]:
        """Up to `count` rows, a block at a time: `Rows` for the first step of a chain, arrays for the others."""
        count = min(count, self.size)
        if not self._keeps(count):
            return self._blocks(count)
        rows, size = self.sample(count), block_rows(self.width)
        return (rows[start : start + size] for start in range(0, count, size))

    def sample(self, count: int) -> np.ndarray:
        """Up to `count` rows in one array, which may be shared: don't write to it."""
        count = min(count, self.size, max(1, SAMPLE_CELLS // self.width))
        if self._keeps(count):
            return self.once(count, lambda: join(self._blocks(count), count))
        return join(self._blocks(count), count)

    def _keeps(self, count: int) -> bool:
        return self._keep and count * self.width <= CACHED_CELLS

    def through(self, layer: tf_keras.layers.Layer, width: int, shared: bool = False) -> "Pool":
        """`shared` keeps the result for other folds, and so keeps its samples in memory."""

        def blocks(count: int) -> Iterator[np.ndarray]:
            return (apply(layer, block) for block in self.blocks(count))

        keep = (width < self.width or getattr(layer, "slow", False)) and not hasattr(layer, "on_rows")
        pool = Pool(min(self.size, getattr(layer, "pool_rows", self.size)), width, blocks, keep)
        return self._after.setdefault(layer, pool) if shared else self._after.get(layer, pool)
