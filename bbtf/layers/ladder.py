"""The parts of a ladder network (Rasmus et al. 2015)."""

from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras

from bbtf.layers.base import Layer
from bbtf.layers.replicas import column_sums, row_count, running_weight

EPSILON = 1e-4
MOMENTUM = 0.95
"""The weight of the past in the running means and deviations."""


def batch_normalize(z: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The columns standardized over the global batch, then their means and deviations."""
    rows = row_count(z)
    mean = column_sums(z) / rows
    deviation = tf.sqrt(column_sums(tf.square(z - mean)) / rows + EPSILON)
    return (z - mean) / deviation, mean, deviation


class Rung(Layer):
    """A linear map, standardized by running statistics and then shifted. `update_statistics` feeds those.

    Args:
        units: The number of outputs.
        seed: For the initial weights. None draws new ones each time.
    """

    def __init__(self, units: int, *, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units, self.seed = units, seed

    def build(self, shape: tf.TensorShape) -> None:
        initializer = tf_keras.initializers.GlorotUniform(self.seed)
        self.kernel = self.add_weight("kernel", shape=(shape[-1], self.units), initializer=initializer)
        self.shift = self.add_weight("shift", shape=(self.units,), initializer="zeros")
        self.mean = running_weight(self, "mean", self.units, "zeros")
        self.deviation = running_weight(self, "deviation", self.units, "ones")

    def update_statistics(self, mean: tf.Tensor, deviation: tf.Tensor) -> None:
        self.mean.assign(MOMENTUM * self.mean + (1 - MOMENTUM) * mean)
        self.deviation.assign(MOMENTUM * self.deviation + (1 - MOMENTUM) * deviation)

    def affine(self) -> tuple[tf.Tensor, tf.Tensor]:
        """The kernel and bias of the dense layer that does the same."""
        return self.kernel / self.deviation, self.shift - self.mean / self.deviation

    def call(self, x: tf.Tensor) -> tf.Tensor:
        kernel, bias = self.affine()
        return tf.matmul(x, kernel) + bias


class Combinator(Layer):
    """Denoises each unit from its noisy value z and a signal u from above: (z - m(u)) × v(u) + m(u).

    m and v each have the form a × sigmoid(b × u + c) + d × u + e, with five numbers for each unit.
    """

    def build(self, shapes: list[tf.TensorShape]) -> None:
        start = np.tile(np.array([0, 1, 0, 0, 0], np.float32)[:, None], (2, 1, shapes[0][-1]))
        initializer = tf_keras.initializers.Constant(start)
        self.coefficients = self.add_weight("coefficients", shape=start.shape, initializer=initializer)

    def call(self, inputs: list[tf.Tensor]) -> tf.Tensor:
        z, u = inputs
        m, v = (
            a * tf.sigmoid(b * u + c) + d * u + e for a, b, c, d, e in map(tf.unstack, tf.unstack(self.coefficients))
        )
        return (z - m) * v + m
