"""Features from a row's nearest stored rows."""

from typing import Any

import tensorflow as tf

from bbtf.layers.base import Layer


class Neighborhood(Layer):
    """Gives each row, times `scale`, and beside it the mean of its nearest stored rows' values, scaled to length 1.

    A neighbor counts by how much nearer it is than the first row that is left out, so the output never jumps.

    Args:
        stored: The number of stored rows.
        units: The number of values that each has.
        neighbors: How many of them count.
        scale: The factor of the row itself.
    """

    slow = True

    def __init__(self, stored: int, units: int, neighbors: int, scale: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.stored, self.units, self.neighbors, self.scale = stored, units, neighbors, scale

    def build(self, shape: tf.TensorShape) -> None:
        self.rows = self.fixed("rows", self.stored, shape[-1])
        self.halves = self.fixed("halves", self.stored)  # of the stored rows' squared lengths
        self.values = self.fixed("values", self.stored, self.units)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        closeness, nearest = tf.math.top_k(tf.matmul(x, self.rows, transpose_b=True) - self.halves, self.neighbors + 1)
        mean = tf.einsum("nk,nku->nu", closeness - closeness[:, -1:], tf.gather(self.values, nearest))
        return tf.concat([self.scale * x, tf.math.l2_normalize(mean, axis=-1, epsilon=1e-9)], axis=1)
