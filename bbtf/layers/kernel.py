"""Similarities to stored rows."""

from typing import Any, Literal

import tensorflow as tf

from bbtf.layers.base import Layer
from bbtf.layers.mlp import Head

KernelName = Literal["rbf", "laplace", "sign-blind"]


def similarity(a: tf.Tensor, b: tf.Tensor, kernel: KernelName, gamma: float) -> tf.Tensor:
    """With d = gamma |a - b|²: exp(-d) for `rbf`, and exp(-sqrt(d + 0.001)) for `laplace`.

    For `sign-blind`, (gamma a·b)², which is the same for a and -a.
    """
    if kernel == "sign-blind":
        return tf.square(tf.matmul(a * gamma, b, transpose_b=True))
    # Two more columns bring the squared lengths into the product, which saves three passes over all pairs.
    a2, b2 = (-gamma * tf.reduce_sum(tf.square(rows), axis=1, keepdims=True) for rows in (a, b))
    a, b = tf.concat([2 * gamma * a, a2, tf.ones_like(a2)], 1), tf.concat([b, tf.ones_like(b2), b2], 1)
    exponent = tf.minimum(tf.matmul(a, b, transpose_b=True), 0.0)
    # Without the 0.001, the root would blow up the rounding error of a row's distance to itself.
    return tf.exp(exponent if kernel == "rbf" else -tf.sqrt(1e-3 - exponent))


class KernelHead(Layer):
    """Class probabilities from a linear map of each row's similarities to stored rows.

    Args:
        centers: The number of stored rows.
        classes: The number of classes.
        kernel: The kind of similarity. `similarity` gives the formulas.
        gamma: The kernel's inverse squared width.
    """

    def __init__(self, centers: int, classes: int, *, kernel: KernelName, gamma: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.centers, self.classes, self.kernel, self.gamma = centers, classes, kernel, gamma
        self.head = Head(classes, seed=0)

    def build(self, shape: tf.TensorShape) -> None:
        self.head.build(tf.TensorShape([None, self.centers]))
        self.head.built = True
        self.rows = self.fixed("rows", self.centers, shape[-1])

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return self.head(similarity(x, self.rows, self.kernel, self.gamma))
