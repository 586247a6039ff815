"""What a gradient-based method states: its network and its loss."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import tensorflow as tf
import tf_keras

from bbtf.layers.base import Saved
from bbtf.layers.noise import Noise
from bbtf.layers.replicas import row_count


@dataclass(frozen=True)
class Batch:
    """This replica's share of the rows of one step. It may be empty.

    Args:
        x: The rows.
        y: Their class indices, or None for pool rows.
        noise: Random numbers for these rows, which are the same on any number of devices.
        size: The number of rows on all replicas together.
    """

    x: tf.Tensor
    y: tf.Tensor | None
    noise: Noise
    size: tf.Tensor | float

    def mean(self, values: tf.Tensor) -> tf.Tensor:
        """This replica's part of the mean over all rows, given one value for each row. The replicas' parts add up."""
        return tf.reduce_sum(values) / self.size

    def cross_entropy(self, logits: tf.Tensor, targets: tf.Tensor | None = None) -> tf.Tensor:
        """Against the batch's labels, or against other class indices or probabilities, which get no gradient."""
        targets = self.y if targets is None else targets
        assert targets is not None
        if not targets.dtype.is_floating:
            targets = tf.one_hot(targets, logits.shape[-1])
        return -self.mean(tf.stop_gradient(targets) * tf.nn.log_softmax(logits))

    def entropy(self, logits: tf.Tensor) -> tf.Tensor:
        log_p = tf.nn.log_softmax(logits)
        return -self.mean(tf.exp(log_p) * log_p)

    def joined(self, other: "Batch") -> "Batch":
        """These rows, then the other's, without labels. A method that uses it sets `batch_statistics`."""
        x = tf.concat([self.x, other.x], axis=0)
        return Batch(x, None, Noise(tf.concat([self.noise.keys, other.noise.keys], axis=0)), row_count(x))


class Method(Saved, tf_keras.Model):
    """A Keras model with an `objective`. One call on a row must build all of its weights.

    bbtf's loop trains it, and so does Keras's `fit(x, y)`, where `y` holds class indices and -1 marks an unlabeled row.
    There, training minimizes and logs the objective. The `loss` given to `compile`, cross-entropy by default, is the
    one that `evaluate` and validation report. It and the metrics count the labeled rows alone.
    """

    batch_statistics: ClassVar[bool] = False
    """Whether the objective sums over the batch with `column_sums`. XLA can't compile that across replicas."""

    def objective(self, labeled: Batch, pool: Batch, step: tf.Tensor) -> tf.Tensor:
        """This replica's part of the loss. `step` counts from 0, as a float."""
        raise NotImplementedError

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """Arguments may be layers, which Keras stores as tables."""
        return cls(**tf_keras.saving.deserialize_keras_object(config))

    def compile(self, optimizer: Any = "adam", loss: Any = None, *args: Any, **kwargs: Any) -> None:
        super().compile(optimizer, loss or "sparse_categorical_crossentropy", *args, **kwargs)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Keras leaves this to a model that has its own `compile`."""
        self.compile(**tf_keras.saving.deserialize_keras_object(config))
        if self.built:
            self.optimizer.build(self.trainable_variables)

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        labeled, pool = self._batches(data)
        outputs = self(labeled.x)
        with tf.GradientTape() as tape:
            loss = self.objective(labeled, pool, tf.cast(self.optimizer.iterations, tf.float32))
        gradients = tape.gradient(loss, self.trainable_variables, unconnected_gradients=tf.UnconnectedGradients.ZERO)
        self.optimizer.apply_gradients(zip(gradients, self.trainable_variables, strict=True))
        replicas = tf.distribute.get_strategy().num_replicas_in_sync  # Keras logs their mean, and the parts add up
        self.compiled_loss(None, outputs, regularization_losses=[replicas * loss])
        return self.compute_metrics(labeled.x, labeled.y, outputs, None)

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        if tf_keras.utils.unpack_x_y_sample_weight(data)[1] is None:
            raise ValueError(f"{type(self).__name__} is evaluated on labeled rows, but there is no y")
        labeled, _ = self._batches(data)
        return super().test_step((labeled.x, labeled.y))

    def _batches(self, data: Any) -> tuple[Batch, Batch]:
        """One of Keras's batches as its labeled rows and its pool rows."""
        x, y, weights = tf_keras.utils.unpack_x_y_sample_weight(data)
        if weights is not None:
            raise ValueError(f"{type(self).__name__} takes no sample or class weights")
        if y is not None and y.shape[1:].num_elements() not in (1, None):
            raise ValueError(f"y must hold one class index a row, or -1, but its rows have the shape {y.shape[1:]}")
        x = tf.cast(x, tf.float32)
        y = tf.fill(tf.shape(x)[:1], -1) if y is None else tf.cast(tf.reshape(y, [-1]), tf.int32)
        known, unknown, keys = x[y >= 0], x[y < 0], Noise.fresh(x).keys
        return (
            Batch(known, y[y >= 0], Noise(keys[y >= 0]), row_count(known)),
            Batch(unknown, None, Noise(keys[y < 0]), row_count(unknown)),
        )
