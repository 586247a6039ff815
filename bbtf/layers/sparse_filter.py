"""Sparse filtering (Ngiam et al. 2011)."""

from typing import Any

import tensorflow as tf
import tf_keras

from bbtf.layers.base import Layer
from bbtf.layers.precision import matmul
from bbtf.layers.replicas import column_sums, row_count, running_weight


class SparseFilter(Layer):
    """sqrt((xW)² + 1e-8), each feature over its root mean square, then each row scaled to length 1.

    In training the root mean square is the batch's, as published. Otherwise it is a stored one, so that a row's
    features don't depend on the other rows: a running average of the batches', or the one that `adapt` sets.

    Args:
        units: Features in each set.
        sets: Independent filters side by side, each normalized alone.
        penalty: Times the sparse filtering objective, the rows' mean sum, is added to the layer's losses in training.
        keep_input: Append the row itself, scaled to length 1. The features alone are the same for x and -x.
        seed: For the initial weights. None draws new ones each time.
    """

    def __init__(
        self,
        units: int,
        *,
        sets: int = 1,
        penalty: float = 0.0,
        keep_input: bool = False,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units, self.sets, self.penalty, self.seed = units, sets, penalty, seed
        self.keep_input = keep_input

    def build(self, shape: tf.TensorShape) -> None:
        initializer = tf_keras.initializers.RandomNormal(stddev=shape[-1] ** -0.5, seed=self.seed)
        self.kernel = self.add_weight("kernel", shape=(shape[-1], self.sets * self.units), initializer=initializer)
        self.mean_square = running_weight(self, "mean_square", self.sets * self.units, "ones")

    def squares(self, x: tf.Tensor, kernel: tf.Tensor | None = None) -> tf.Tensor:
        return tf.square(matmul(x, self.kernel if kernel is None else kernel)) + 1e-8

    def normalize(self, squares: tf.Tensor, mean_square: tf.Tensor | None = None) -> tf.Tensor:
        """The features, by the batch's own norms unless others are given."""
        if mean_square is None:
            mean_square = column_sums(squares) / row_count(squares)
        scaled = tf.reshape(squares / mean_square, [-1, self.sets, self.units])
        features = tf.sqrt(scaled) * tf.math.rsqrt(tf.reduce_sum(scaled, axis=2, keepdims=True))
        return tf.reshape(features, [-1, self.sets * self.units])

    def adapt(self, x: tf.Tensor) -> None:
        """Freezes the features' norms at those of these rows."""
        self(x[:1])
        self.mean_square.assign(tf.reduce_mean(self.squares(tf.cast(x, tf.float32)), axis=0))

    def call(self, x: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        squares = self.squares(x)
        learning = training and self.trainable
        features = self._training_features(squares) if learning else self.normalize(squares, self.mean_square)
        return tf.concat([features, tf.math.l2_normalize(x, axis=1)], axis=1) if self.keep_input else features

    def _training_features(self, squares: tf.Tensor) -> tf.Tensor:
        mean_square = column_sums(squares) / row_count(squares)
        self.mean_square.assign(0.9 * self.mean_square + 0.1 * mean_square)
        features = self.normalize(squares, mean_square)
        if self.penalty:
            replicas = tf.distribute.get_strategy().num_replicas_in_sync  # Keras divides layer losses by it
            self.add_loss(self.penalty * replicas * tf.reduce_sum(features) / row_count(features))
        return features
