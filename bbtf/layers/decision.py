"""From several models' probabilities to one answer."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from bbtf.layers.base import Layer

FLOOR = 1e-5
"""Added to a probability before its logarithm, so that one model's 0 can't rule a class out."""


class Blend(Layer):
    """softmax(sum of weight × log probabilities + bias), over a list of models' probabilities.

    Args:
        exponents: Each model's weight.
        offsets: Each class's bias.
    """

    def __init__(self, exponents: Sequence[float], offsets: Sequence[float], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.exponents, self.offsets = [float(w) for w in exponents], [float(b) for b in offsets]

    def call(self, probabilities: list[tf.Tensor]) -> tf.Tensor:
        models = tf.nest.flatten(probabilities)  # Keras reloads a list of one as its item
        terms = [w * tf.math.log(p + FLOOR) for w, p in zip(self.exponents, models, strict=True)]
        return tf.nn.softmax(tf.add_n(terms) + tf.constant(list(self.offsets)))


class Decision(Layer):
    """Passes probabilities through, and holds the rule that picks a class from them.

    Args:
        class_weights: `choose` takes the class whose probability times this weight is largest.
    """

    def __init__(self, class_weights: Sequence[float], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.class_weights = [float(weight) for weight in class_weights]

    def call(self, probabilities: tf.Tensor) -> tf.Tensor:
        return tf.identity(probabilities)

    def choose(self, probabilities: tf.Tensor) -> tf.Tensor:
        return tf.argmax(probabilities * tf.constant(list(self.class_weights)), axis=1)
