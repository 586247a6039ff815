"""The stack of attention blocks that BERT and ViT share."""

from typing import Any

import tensorflow as tf

from bbtf.layers.base import Layer

Weights = dict[str, tf.Tensor]

MASKED = -1e9
"""Added to the attention scores of padding, which then gets a weight of exactly 0."""


class Transformer(Layer):
    """Maps rows by tokens by `width` to the same shape.

    Each weight is stacked over the blocks, and a loop runs through them, so the graph is as small for 24 blocks as
    for 2. That keeps saving and loading quick.

    Args:
        width: The size of a token's vector.
        depth: The number of blocks.
        heads: The attention heads of a block.
        hidden: The units of a block's feed-forward network.
        epsilon: Added to the variance in layer normalization.
        norm_first: True normalizes the input of each residual branch and the stack's output, as ViT does. False
            normalizes each residual sum and the stack's input, as BERT does.
    """

    def __init__(
        self, width: int, depth: int, heads: int, hidden: int, epsilon: float, norm_first: bool, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.width, self.depth, self.heads, self.hidden = width, depth, heads, hidden
        self.epsilon, self.norm_first = epsilon, norm_first
        kernels = {
            "attention_norm": (width,),
            "qkv": (width, 3 * width),
            "mix": (width, width),
            "mlp_norm": (width,),
            "up": (width, hidden),
            "down": (hidden, width),
        }
        shapes = kernels | {f"{name}_bias": shape[-1:] for name, shape in kernels.items()}
        self.stacked = tuple(shapes)
        for name, shape in shapes.items():
            setattr(self, name, self.fixed(name, depth, *shape))
        self.outer_norm, self.outer_norm_bias = self.fixed("outer_norm", width), self.fixed("outer_norm_bias", width)

    def call(self, x: tf.Tensor, present: tf.Tensor | None = None, first_only: bool = False) -> tf.Tensor:
        """`present` is false for padding. `first_only` gives just the first token, and skips work on the others."""
        rows, outer = tf.shape(x)[0], {"outer_norm": self.outer_norm, "outer_norm_bias": self.outer_norm_bias}
        bias = None if present is None else tf.where(present, 0.0, MASKED)[:, None, None]

        def block(index: tf.Tensor | int, x: tf.Tensor, first_only: bool = False) -> tf.Tensor:
            weights = {name: getattr(self, name)[index] for name in self.stacked}
            return self._block(x, weights, rows, tokens, bias, first_only)

        # With all rows' tokens in one matrix, TensorFlow fuses each product with its bias and activation.
        tokens, x = tf.shape(x)[1], tf.reshape(x, [-1, self.width])
        x = x if self.norm_first else self._norm(x, outer, "outer_norm")
        whole = self.depth - first_only
        _, x = tf.while_loop(lambda index, _: index < whole, lambda index, x: (index + 1, block(index, x)), (0, x))
        x = block(whole, x, first_only) if first_only else x
        x = self._norm(x, outer, "outer_norm") if self.norm_first else x
        return tf.reshape(x, [rows, 1 if first_only else tokens, self.width])

    def _block(
        self, x: tf.Tensor, weights: Weights, rows: tf.Tensor, tokens: tf.Tensor, bias: tf.Tensor, first_only: bool
    ) -> tf.Tensor:
        def before(x: tf.Tensor, name: str) -> tf.Tensor:
            return self._norm(x, weights, name) if self.norm_first else x

        def after(x: tf.Tensor, name: str) -> tf.Tensor:
            return x if self.norm_first else self._norm(x, weights, name)

        qkv = _dense(before(x, "attention_norm"), weights, "qkv")
        qkv = tf.reshape(qkv, [rows, tokens, 3, self.heads, self.width // self.heads])
        queries, keys, values = tf.unstack(tf.transpose(qkv, [2, 0, 3, 1, 4]))
        if first_only:
            queries, x = queries[:, :, :1], x[::tokens]
        scores = tf.matmul(queries, keys, transpose_b=True)  # The queries' weights already hold the usual scale.
        attended = tf.matmul(tf.nn.softmax(scores if bias is None else scores + bias), values)
        attended = tf.reshape(tf.transpose(attended, [0, 2, 1, 3]), [-1, self.width])
        x = after(x + _dense(attended, weights, "mix"), "attention_norm")
        hidden = tf.nn.gelu(_dense(before(x, "mlp_norm"), weights, "up"))
        return after(x + _dense(hidden, weights, "down"), "mlp_norm")

    def _norm(self, x: tf.Tensor, weights: Weights, name: str) -> tf.Tensor:
        centered = x - tf.reduce_mean(x, axis=1, keepdims=True)
        scale = tf.math.rsqrt(tf.reduce_mean(tf.square(centered), axis=1, keepdims=True) + self.epsilon)
        return centered * scale * weights[name] + weights[f"{name}_bias"]


def _dense(x: tf.Tensor, weights: Weights, name: str) -> tf.Tensor:
    return tf.nn.bias_add(tf.matmul(x, weights[name]), weights[f"{name}_bias"])
