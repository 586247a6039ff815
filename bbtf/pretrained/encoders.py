"""Whole encoders, from texts or images to vectors of length 1."""

from collections.abc import Callable
from typing import Any, Literal

import tensorflow as tf

from bbtf.layers.base import Composite
from bbtf.layers.inputs import images
from bbtf.pretrained.tokenizer import WordPiece
from bbtf.pretrained.transformer import Transformer

Pooling = Literal["mean", "first", "max"]

CHUNK_TOKENS = 512
"""Tokens that go through the transformer together. Their activations fit in the processor's cache."""
PARALLEL_CHUNKS = 4


class TextEncoder(Composite):
    """A model of the BERT family. Maps strings to vectors of length 1.

    Args:
        tokenizer: Turns the strings into token ids.
        transformer: The blocks.
        words: The rows of the table of token embeddings.
        pooling: How a text's tokens become one vector: their `mean`, their `max`, or the `first` alone.
        prefix: Goes before each text, for models that were trained with one.
    """

    def __init__(
        self, tokenizer: WordPiece, transformer: Transformer, words: int, pooling: Pooling, prefix: str, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.tokenizer, self.transformer = tokenizer, transformer
        self.words, self.pooling, self.prefix, self.width = words, pooling, prefix, transformer.width
        self.embeddings = self.fixed("embeddings", words, self.width)
        self.positions = self.fixed("positions", tokenizer.most, self.width)
        self._traced = tf.function(self._encode, input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)

    def call(self, texts: tf.Tensor) -> tf.Tensor:
        return self._traced(texts)

    def _encode(self, texts: tf.Tensor) -> tf.Tensor:
        texts, index = tf.unique(texts)
        tokens = self.tokenizer(self.prefix + texts).with_row_splits_dtype(tf.int32)
        # Texts of about the same length share a chunk, so that little work goes into padding.
        order = tf.argsort(tokens.row_lengths(), direction="DESCENDING", stable=True)
        starts, lengths = tf.gather(tokens.row_starts(), order), tf.gather(tokens.row_lengths(), order)

        def chunk(first: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            steps, end = tf.range(lengths[first]), first + tf.maximum(1, CHUNK_TOKENS // lengths[first])
            present = steps < lengths[first:end, None]
            ids = tf.gather(tokens.values, starts[first:end, None] + tf.where(present, steps, 0))
            return end, self._pooled(tf.gather(self.embeddings, ids) + tf.gather(self.positions, steps), present)

        vectors = _in_chunks(chunk, tf.size(texts), self.width)
        return tf.gather(vectors, tf.gather(tf.math.invert_permutation(order), index))

    def _pooled(self, x: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
        x = self.transformer(x, present, first_only=self.pooling == "first")
        if self.pooling == "first":
            return x[:, 0]
        if self.pooling == "max":
            return tf.reduce_max(tf.where(present[..., None], x, x.dtype.min), axis=1)
        return tf.reduce_sum(tf.where(present[..., None], x, 0.0), axis=1)  # It has the direction of the mean.


class ImageEncoder(Composite):
    """A vision transformer. Maps image files' bytes, or arrays of 0 to 255, to class tokens of length 1.

    Args:
        transformer: The blocks.
        size: The side of the square that each image is resized to, in pixels.
        patch: The side of a patch, in pixels.
    """

    def __init__(self, transformer: Transformer, size: int, patch: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.transformer, self.size, self.patch, self.width = transformer, size, patch, transformer.width
        self.mean, self.deviation = self.fixed("mean", 3), self.fixed("deviation", 3)
        self.kernel = self.fixed("kernel", 3 * patch**2, self.width)
        # The first row holds the class token too, and the others hold the patches' bias.
        self.positions = self.fixed("positions", 1 + (size // patch) ** 2, self.width)
        self._from_files, self._from_arrays = (
            tf.function(self._encode, input_signature=[spec], autograph=False)
            for spec in (tf.TensorSpec([None], tf.string), tf.TensorSpec([None] * 4, tf.float32))
        )

    def call(self, x: tf.Tensor) -> tf.Tensor:
        if x.dtype == tf.string:
            return self._from_files(x)
        return self._from_arrays(tf.cast(x if x.shape.rank == 4 else x[..., None], tf.float32))

    def _encode(self, x: tf.Tensor) -> tf.Tensor:
        square = images.decoded if x.dtype == tf.string else images.resized
        side, step = self.size // self.patch, -(-CHUNK_TOKENS // self.positions.shape[0])

        def chunk(first: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            pixels = (square(x[first : first + step], self.size) - self.mean) / self.deviation
            patches = tf.reshape(tf.nn.space_to_depth(pixels, self.patch), [-1, 3 * self.patch**2])
            tokens = tf.pad(tf.reshape(patches @ self.kernel, [-1, side**2, self.width]), [(0, 0), (1, 0), (0, 0)])
            return first + step, self.transformer(tokens + self.positions, first_only=True)[:, 0]

        return _in_chunks(chunk, tf.shape(x)[0], self.width)


Encoder = TextEncoder | ImageEncoder


def _in_chunks(chunk: Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]], rows: tf.Tensor, width: int) -> tf.Tensor:
    """All rows' vectors at length 1. Given its first row, `chunk` returns the next chunk's, and its own vectors."""

    def turn(first: tf.Tensor, count: tf.Tensor, done: tf.TensorArray) -> tuple:
        end, vectors = chunk(first)
        return end, count + 1, done.write(count, vectors)

    done = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False, element_shape=[None, width])
    *_, done = tf.while_loop(lambda first, *_: first < rows, turn, (0, 0, done), parallel_iterations=PARALLEL_CHUNKS)
    return tf.math.l2_normalize(tf.reshape(done.concat(), [rows, width]), axis=1)
