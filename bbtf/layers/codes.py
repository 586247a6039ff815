"""Layers that describe a row by where it lies among learned centers (Coates, Lee and Ng 2011)."""

from typing import Any, Literal

import tensorflow as tf

from bbtf.layers.base import Layer

Code = Literal["triangle", "hard"]


class Centroids(Layer):
    """One feature for each centroid.

    Args:
        units: The number of centroids.
        code: `triangle` is max(0, the row's mean distance - its distance to the centroid). `hard` is 1 for the nearest
            centroid, and 0 for the others.
    """

    def __init__(self, units: int, *, code: Code = "triangle", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if code not in ("triangle", "hard"):
            raise ValueError(f"code must be triangle or hard, not {code!r}")
        self.units, self.code = units, code

    def build(self, shape: tf.TensorShape) -> None:
        self.centers = self.add_weight("centers", shape=(self.units, shape[-1]), initializer="random_normal")

    def call(self, x: tf.Tensor) -> tf.Tensor:
        # |x|² - 2 x·c + |c|² as one product: each further pass over rows by units costs a fifth as much again.
        rows = tf.concat([x, _squared_length(x), tf.ones_like(x[:, :1])], axis=1)
        centers = tf.concat([-2 * self.centers, tf.ones_like(self.centers[:, :1]), _squared_length(self.centers)], 1)
        squares = tf.matmul(rows, centers, transpose_b=True)
        if self.code == "hard":
            return tf.one_hot(tf.argmin(squares, axis=1), self.units, dtype=x.dtype)
        distances = tf.sqrt(tf.maximum(squares, 1e-12))
        return tf.nn.relu(tf.reduce_mean(distances, axis=1, keepdims=True) - distances)


class Memberships(Layer):
    """The posterior probability of each component of a Gaussian mixture with diagonal covariances.

    Args:
        units: The number of components.
        temperature: Divides the log-posteriors. Above 1, it shares a row among more components.
    """

    def __init__(self, units: int, *, temperature: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units, self.temperature = units, temperature

    def build(self, shape: tf.TensorShape) -> None:
        self.means = self.fixed("means", self.units, shape[-1])
        self.variances = self.fixed("variances", self.units, shape[-1], fill=1)
        self.shares = self.fixed("shares", self.units, fill=1 / self.units)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        slopes = tf.concat([self.means, tf.fill(self.means.shape, -0.5)], axis=1) / tf.tile(self.variances, [1, 2])
        offsets = tf.reduce_sum(self.means * self.means / self.variances + tf.math.log(self.variances), axis=1)
        logits = tf.matmul(tf.concat([x, x * x], axis=1), slopes / self.temperature, transpose_b=True)
        return tf.nn.softmax(tf.nn.bias_add(logits, (tf.math.log(self.shares) - offsets / 2) / self.temperature))


def _squared_length(x: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.square(x), axis=1, keepdims=True)
