"""Layers for ensembles that are taken from one network."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from bbtf.layers.base import Layer
from bbtf.layers.mlp import Activation, Head, Mlp
from bbtf.layers.noise import Noise


class Snapshots(Layer):
    """The outputs of several copies of an `Mlp`, each with its own weights, side by side.

    Args:
        count: The number of copies.
        hidden: The widths of each copy's layers.
        activation: The hidden units' nonlinearity.
    """

    def __init__(self, count: int, hidden: Sequence[int], *, activation: Activation = "relu", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.count, self.hidden, self.activation = count, list(hidden), activation
        self.bodies = [Mlp(hidden, activation=activation) for _ in range(count)]

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return tf.concat([body(x) for body in self.bodies], axis=-1)


class AllLevels(Mlp):
    """An `Mlp` that gives its input and each layer's output, side by side."""

    def call(self, x: tf.Tensor, training: bool | None = None, noise: Noise | None = None) -> tf.Tensor:
        return tf.concat(self.activations(x, noise or (Noise.fresh(x) if training else None)), axis=-1)


class Votes(Layer):
    """Cuts each row into parts, and gives each part a `Head` of its own.

    Args:
        widths: The parts' numbers of columns.
        classes: The number of classes.
        average: Give the mean of the heads' probabilities, or else all of them side by side.
    """

    def __init__(self, widths: Sequence[int], classes: int, *, average: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.widths, self.classes, self.average = list(widths), classes, average
        self.heads = [Head(classes) for _ in widths]

    def call(self, x: tf.Tensor) -> tf.Tensor:
        votes = [head(part) for head, part in zip(self.heads, tf.split(x, list(self.widths), axis=-1), strict=True)]
        return tf.add_n(votes) / len(votes) if self.average else tf.concat(votes, axis=-1)
