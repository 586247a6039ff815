"""Layers that move, scale and rotate rows."""

from typing import Any

import tensorflow as tf

from bbtf.layers.base import Layer

LIMIT = 1e6
"""Scaled values are held within this many deviations, so that their squares stay finite in float32."""


class Rescale(Layer):
    """(x - center) × scale, column by column."""

    def build(self, shape: tf.TensorShape) -> None:
        self.center = self.fixed("center", shape[-1])
        self.scale = self.fixed("scale", shape[-1], fill=1)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value((x - self.center) * self.scale, -LIMIT, LIMIT)


class Project(Layer):
    """x times a fixed matrix.

    Args:
        units: The matrix's columns.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units

    def build(self, shape: tf.TensorShape) -> None:
        self.matrix = self.fixed("matrix", shape[-1], self.units)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return tf.matmul(x, self.matrix)


class UnitLength(Layer):
    """Scales each row to length 1. A row of zeros stays one."""

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return tf.math.l2_normalize(x, axis=-1)


class Piecewise(Layer):
    """Interpolates each column linearly between fixed points, and is constant beyond the first and the last.

    Args:
        points: The number of points for each column.
    """

    def __init__(self, points: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.points = points

    def build(self, shape: tf.TensorShape) -> None:
        self.knots = self.fixed("knots", shape[-1], self.points)
        self.values = self.fixed("values", shape[-1], self.points)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        columns = tf.transpose(x)
        right = tf.clip_by_value(tf.searchsorted(self.knots, columns), 1, self.points - 1)
        x0, x1, y0, y1 = (
            tf.gather(table, index, batch_dims=1) for table in (self.knots, self.values) for index in (right - 1, right)
        )
        # Halving before subtracting keeps the differences of huge values from overflowing.
        share = tf.clip_by_value(tf.math.divide_no_nan(columns / 2 - x0 / 2, x1 / 2 - x0 / 2), 0.0, 1.0)
        return tf.ensure_shape(tf.transpose(y0 + share * (y1 - y0)), x.shape)
