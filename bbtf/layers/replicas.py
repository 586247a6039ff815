"""Batch statistics that are the same on one device as on several."""

import tensorflow as tf
import tf_keras


def column_sums(x: tf.Tensor) -> tf.Tensor:
    """The sum over the rows of the global batch. Gradients flow through it."""
    local = tf.reduce_sum(x, axis=0)
    context = tf.distribute.get_replica_context()
    if context is None or context.num_replicas_in_sync == 1:
        return local
    return context.all_reduce(tf.distribute.ReduceOp.SUM, local)


def row_count(x: tf.Tensor) -> tf.Tensor:
    """The rows in the global batch, and at least 1."""
    return tf.maximum(column_sums(tf.ones(tf.shape(x)[:1])), 1.0)


def running_weight(layer: tf_keras.layers.Layer, name: str, size: int, initializer: str) -> tf.Variable:
    """A weight that each training step assigns. All replicas compute the same value, so the first one's is kept."""
    first = tf.VariableAggregation.ONLY_FIRST_REPLICA
    return layer.add_weight(name, shape=(size,), initializer=initializer, trainable=False, aggregation=first)
