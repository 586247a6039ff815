"""The hidden layers of a fully connected network."""

from collections.abc import Sequence
from typing import Any, Literal

import tensorflow as tf
import tf_keras

from bbtf.layers.base import Layer
from bbtf.layers.noise import Noise
from bbtf.layers.precision import matmul

Activation = Literal["relu", "sigmoid", "tanh", "maxout"]


@tf_keras.saving.register_keras_serializable("bbtf")
class Dense(tf_keras.layers.Dense):
    """Keras's layer, with its product at the training step's precision."""

    def call(self, x: tf.Tensor) -> tf.Tensor:
        product = matmul(x, self.kernel)
        return self.activation(product + self.bias if self.use_bias else product)


def dense(units: int, seed: int | None, **kwargs: Any) -> Dense:
    return Dense(units, kernel_initializer=tf_keras.initializers.GlorotUniform(seed), **kwargs)


class Mlp(Layer):
    """Dense layers, each followed by its activation and dropout.

    Args:
        hidden: The layers' widths. Maxout units have two pieces.
        activation: The hidden units' nonlinearity.
        dropout: The share of the hidden units that are set to 0 in training.
        input_dropout: The same for the inputs.
        normalize: Scale each row to a root mean square of 1 before each activation.
        sign_blind: The first layer takes an absolute value and has no bias, so x and -x get the same answer.
        max_norm: A limit on the length of each unit's incoming weights.
        seed: For the initial weights. None draws new ones each time.
    """

    def __init__(
        self,
        hidden: Sequence[int],
        *,
        activation: Activation = "relu",
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        normalize: bool = False,
        sign_blind: bool = False,
        max_norm: float | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.hidden, self.activation = list(hidden), activation
        self.dropout, self.input_dropout = dropout, input_dropout
        self.normalize, self.sign_blind, self.max_norm, self.seed = normalize, sign_blind, max_norm, seed
        self.dense = [
            dense(
                units * (2 if activation == "maxout" else 1),
                None if seed is None else seed + index,
                use_bias=not (sign_blind and index == 0),
                kernel_constraint=tf_keras.constraints.MaxNorm(max_norm) if max_norm else None,
            )
            for index, units in enumerate(hidden)
        ]

    def activations(self, x: tf.Tensor, noise: Noise | None = None) -> list[tf.Tensor]:
        """The input, then each layer's output. Dropout applies if there is `noise`."""
        outputs = [noise.dropout(x, self.input_dropout) if noise else x]
        for index, layer in enumerate(self.dense):
            h = layer(outputs[-1])
            if self.normalize:
                h *= tf.math.rsqrt(tf.reduce_mean(tf.square(h), axis=-1, keepdims=True) + 1e-6)
            if self.sign_blind and index == 0:
                h = tf.abs(h)
            if self.activation == "maxout":
                h = tf.maximum(*tf.split(h, 2, axis=-1))
            else:
                h = tf_keras.activations.get(self.activation)(h)
            outputs.append(noise.dropout(h, self.dropout) if noise else h)
        return outputs

    def call(self, x: tf.Tensor, training: bool | None = None, noise: Noise | None = None) -> tf.Tensor:
        return self.activations(x, noise or (Noise.fresh(x) if training else None))[-1]


class Head(Layer):
    """A linear map to class probabilities.

    Args:
        classes: The number of classes.
        seed: For the initial weights. None draws new ones each time.
    """

    def __init__(self, classes: int, *, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.classes, self.seed = classes, seed

    def build(self, shape: tf.TensorShape) -> None:
        initializer = tf_keras.initializers.GlorotUniform(self.seed)
        self.kernel = self.add_weight("kernel", shape=(shape[-1], self.classes), initializer=initializer)
        self.bias = self.add_weight("bias", shape=(self.classes,), initializer="zeros")

    def logits(self, x: tf.Tensor) -> tf.Tensor:
        return tf.matmul(x, self.kernel) + self.bias

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return tf.nn.softmax(self.logits(x))
