"""The strength of a signal in groups of filters."""

from typing import Any

import tensorflow as tf

from bbtf.layers.base import Layer


class PooledEnergies(Layer):
    """Gives the fourth root of each group of filters' share of a row's energy, and passes on the other columns.

    The roots are centered. They and the other columns are each scaled to length 1.

    Args:
        units: How many leading columns are filter responses. There are as many groups.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units

    def build(self, shape: tf.TensorShape) -> None:
        self.groups = self.fixed("groups", self.units, self.units)
        self.center = self.fixed("center", self.units)

    def roots(self, responses: tf.Tensor) -> tf.Tensor:
        squares = tf.square(responses)
        shares = tf.matmul(squares, self.groups) * (1 / (tf.reduce_sum(squares, axis=1, keepdims=True) + 1e-12))
        return tf.sqrt(tf.sqrt(shares + 1e-12))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        parts = (self.roots(x[:, : self.units]) - self.center, x[:, self.units :])
        return tf.concat([tf.math.l2_normalize(part, axis=-1) for part in parts], axis=1)
