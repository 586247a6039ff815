"""Decision trees as array look-ups."""

from typing import Any

import tensorflow as tf

from bbtf.layers.base import Layer


class Trees(Layer):
    """The sum of the values of the leaves that a row reaches, one in each tree. All trees are walked at once.

    Node i is the root of tree i. From a node, a row goes to `left`, or to the node after that one if its `column` is
    above the `threshold`. A leaf leads to itself, and its `leaf` is its row of `values`.

    Args:
        trees: The number of trees.
        depth: The depth of the deepest.
        nodes: The nodes of all trees together, leaves included.
        leaves: The leaves of all trees together.
        units: The values in a leaf.
        softmax: Take the sums as logits, and give probabilities.
    """

    def __init__(
        self, trees: int, depth: int, nodes: int, leaves: int, units: int, softmax: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.trees, self.depth, self.nodes, self.leaves, self.units = trees, depth, nodes, leaves, units
        self.softmax = softmax

    def build(self, shape: tf.TensorShape) -> None:
        self.column = self.fixed("column", self.nodes, dtype="int32")
        self.threshold = self.fixed("threshold", self.nodes)
        self.left = self.fixed("left", self.nodes, dtype="int32")
        self.leaf = self.fixed("leaf", self.nodes, dtype="int32")
        self.values = self.fixed("values", self.leaves, self.units)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        # Trees by rows, so that neighboring look-ups stay within one tree, and so in the cache.
        rows, cells = tf.range(tf.shape(x)[0]), tf.reshape(x, [-1])
        starts = rows * x.shape[-1]

        def descend(level: tf.Tensor, node: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            above = tf.gather(cells, starts + tf.gather(self.column, node)) > tf.gather(self.threshold, node)
            return level + 1, tf.gather(self.left, node) + tf.cast(above, tf.int32)

        roots = tf.range(self.trees)[:, None] + tf.zeros_like(rows)
        _, reached = tf.while_loop(lambda level, _: level < self.depth, descend, (0, roots))
        leaves = tf.reshape(tf.transpose(tf.gather(self.leaf, reached)), [-1])
        sums = tf.sparse.segment_sum(self.values, leaves, tf.range(tf.size(leaves)) // self.trees)
        sums = tf.ensure_shape(sums, [None, self.units])
        return tf.nn.softmax(sums) if self.softmax else sums
