"""A Gaussian for each class."""

from typing import Any

import tensorflow as tf

from bbtf.layers.base import Layer

MIN_LOG_PROBABILITY = -12.0
"""A Gaussian's tails are far too thin, so a class's log-probability is held above this."""


class Gaussians(Layer):
    """Each class's log-probability, from its Gaussian's mean, whitening matrix and log of weight over volume.

    Args:
        classes: The number of Gaussians.
    """

    def __init__(self, classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.classes = classes

    def build(self, shape: tf.TensorShape) -> None:
        self.whitening = self.fixed("whitening", shape[-1], self.classes * shape[-1])
        self.centers = self.fixed("centers", self.classes * shape[-1])
        self.offsets = self.fixed("offsets", self.classes)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return log_posteriors(x, self.whitening, self.centers, self.offsets)


def log_posteriors(x: tf.Tensor, whitening: tf.Tensor, centers: tf.Tensor, offsets: tf.Tensor) -> tf.Tensor:
    """The classes' whitening matrices stand side by side, and so do their means after whitening."""
    gaps = tf.reshape(tf.matmul(x, whitening) - centers, [-1, offsets.shape[0], x.shape[-1]])
    return tf.maximum(tf.nn.log_softmax(offsets - tf.reduce_sum(tf.square(gaps), axis=-1) / 2), MIN_LOG_PROBABILITY)
