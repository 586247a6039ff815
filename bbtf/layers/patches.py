"""Layers for the patches of images (Coates, Lee and Ng 2011)."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf
import tf_keras

from bbtf.layers.base import Layer

PIECE_CODES = 2**21
"""Codes computed at a time. This many fit in the processor's cache, which makes the passes over them quick."""


class Contrast(Layer):
    """Each row less its mean, over sqrt(its variance + floor).

    Args:
        floor: Keeps the noise in flat rows from being amplified.
    """

    def __init__(self, floor: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.floor = floor

    def call(self, x: tf.Tensor) -> tf.Tensor:
        centered = x - tf.reduce_mean(x, axis=-1, keepdims=True)
        return centered * tf.math.rsqrt(tf.reduce_mean(tf.square(centered), axis=-1, keepdims=True) + self.floor)


class PatchPool(Layer):
    """Encodes every patch of an image, and sums the codes over each region of a grid.

    It works through a batch in small pieces, so the codes' memory doesn't grow with the batch or the image.

    Args:
        encoder: Layers to apply in turn to rows of patches, each flattened as height, width, channel.
        size: A patch's side, in pixels.
        stride: Pixels from one patch to the next.
        grid: Regions along each side. The output has them row by row, with each region's codes together.
    """

    def __init__(
        self, encoder: Sequence[tf_keras.layers.Layer], size: int, *, stride: int = 1, grid: int = 2, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.encoder, self.size, self.stride, self.grid = list(encoder), size, stride, grid

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"encoder": [tf_keras.saving.serialize_keras_object(e) for e in self.encoder]}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        encoder = [tf_keras.saving.deserialize_keras_object(layer) for layer in config["encoder"]]
        return super().from_config(config | {"encoder": encoder})

    def build(self, shape: tf.TensorShape) -> None:
        self._image = (shape[1], shape[2], shape[3] if len(shape) > 3 else 1)
        self._width = self.size**2 * self._image[2]
        with tf.init_scope():
            self._units = self._encode(tf.zeros([1, self._width])).shape[-1]
        counts = [(side - self.size) // self.stride + 1 for side in self._image[:2]]
        down, across = (np.arange(count) * self.grid // count == np.arange(self.grid)[:, None] for count in counts)
        self._regions = np.kron(down, across).astype(np.float32)
        self._traced: Callable[[tf.Tensor], tf.Tensor] | None = None

    def call(self, images: tf.Tensor) -> tf.Tensor:
        images = tf.reshape(images, [-1, *self._image])
        if not tf.executing_eagerly():
            return self._pool(images)
        if self._traced is None:  # only a graph runs the pieces side by side
            spec = tf.TensorSpec([None, *self._image], images.dtype)
            graph = tf.function(self._pool, autograph=False).get_concrete_function(spec)
            self._traced = graph.__call__  # Keras would track and export the function itself, but not a method.
        return self._traced(images)

    def _pool(self, images: tf.Tensor) -> tf.Tensor:
        per_piece, width = max(1, PIECE_CODES // (self._regions.shape[1] * self._units)), self.grid**2 * self._units
        count = tf.maximum((tf.shape(images)[0] + per_piece - 1) // per_piece, 1)

        def body(i: tf.Tensor, done: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
            pooled = self._pool_piece(images[i * per_piece : (i + 1) * per_piece])
            return i + 1, done.write(i, tf.reshape(pooled, [-1, width]))

        empty = tf.TensorArray(images.dtype, count, infer_shape=False, element_shape=[None, width])
        return tf.while_loop(lambda i, _: i < count, body, (0, empty), parallel_iterations=4)[1].concat()

    def _pool_piece(self, images: tf.Tensor) -> tf.Tensor:
        window, strides, count = [1, self.size, self.size, 1], [1, self.stride, self.stride, 1], self._regions.shape[1]
        patches = tf.reshape(
            tf.image.extract_patches(images, window, strides, [1] * 4, "VALID"), [-1, count, self._width]
        )
        total, band = tf.zeros([]), max(1, PIECE_CODES // self._units)
        for start in range(0, count, band):
            regions = self._regions[:, start : start + band]
            with tf.control_dependencies([total]):  # one band of a large image at a time
                codes = self._encode(tf.reshape(patches[:, start : start + band], [-1, self._width]))
            total += tf.matmul(regions, tf.reshape(codes, [-1, regions.shape[1], self._units]))
        return total

    def _encode(self, rows: tf.Tensor) -> tf.Tensor:
        for layer in self.encoder:
            rows = layer(rows, training=False)
        return rows
