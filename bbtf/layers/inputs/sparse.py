"""Sparse rows as numbers."""

from typing import Any

import tensorflow as tf

from bbtf.layers.base import Layer
from bbtf.layers.inputs.strings import find, refuse, scatter

_ROW = r"\s*(\d{1,18}:[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?(\s+|$))*"


def entries(rows: tf.Tensor, name: str) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The row, the index and the value of each pair in strings such as "3:0.5 870:1"."""
    rows = refuse(~tf.strings.regex_full_match(rows, _ROW)[:, None], [name], "must be as in 3:0.5 870:1.", rows)
    words = tf.strings.split(tf.strings.regex_replace(rows, ":", " "))
    values = tf.strings.to_number(words.values[1::2])
    values = refuse(tf.math.is_inf(values)[:, None], [name], "has a value that is too large for float32.", values)
    return tf.cast(words.value_rowids()[::2], tf.int32), tf.strings.to_number(words.values[::2], tf.int64), values


class SparseProduct(Layer):
    """A linear map of sparse rows, then some of their values as they are. Each row is first scaled to length 1.

    Args:
        column: The string input that holds the rows.
        entries: The size of the vocabulary of indices, whose last entry stands for all that it lacks.
        units: The linear map's outputs.
        slots: How many indices have an output of their own.
    """

    def __init__(self, column: str, entries: int, units: int, slots: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.column, self.entries, self.units, self.slots = column, entries, units, slots

    def build(self, shape: Any) -> None:
        self.vocabulary = self.fixed("vocabulary", self.entries, dtype="int64")
        self.scale, self.slot = self.fixed("scale", self.entries), self.fixed("slot", self.entries, dtype="int32")
        self.kernel, self.bias = self.fixed("kernel", self.entries, self.units), self.fixed("bias", self.units)

    def matrix(self, inputs: dict[str, tf.Tensor]) -> tf.SparseTensor:
        (row, index, value), rows = entries(inputs[self.column], self.column), tf.size(inputs[self.column])
        entry = find(self.vocabulary, index)
        value = tf.clip_by_value(value * tf.gather(self.scale, entry), -1e9, 1e9)
        value *= tf.gather(tf.math.rsqrt(tf.math.unsorted_segment_sum(value**2, row, rows) + 1e-30), row)
        places = tf.cast(tf.stack([row, entry], axis=1), tf.int64)
        return tf.SparseTensor(places, value, tf.cast([rows, self.entries], tf.int64))

    def call(self, inputs: dict[str, tf.Tensor]) -> tf.Tensor:
        matrix = self.matrix(inputs)
        row, entry = tf.unstack(tf.cast(matrix.indices, tf.int32), 2, axis=1)
        slots = scatter(matrix.values, row, tf.gather(self.slot, entry), tf.size(inputs[self.column]), self.slots)
        with tf.device("/CPU:0"):  # On a GPU this product raises under op determinism.
            return tf.concat([tf.sparse.sparse_dense_matmul(matrix, self.kernel) + self.bias, slots], axis=1)
