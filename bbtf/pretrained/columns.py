"""The two layers that put encoders at the start of a chain.

`Embed` depends on no data, so all folds and candidates share one, and a model stores and runs it once. `Join` holds
what a fold has learned about the other columns.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import tensorflow as tf

from bbtf.data import Rows
from bbtf.data.rows import as_input
from bbtf.layers.base import Composite, Layer
from bbtf.layers.inputs.text import COMPARED
from bbtf.pretrained.encoders import Encoder, TextEncoder
from bbtf.pretrained.memory import Memory

TEXTS_A_STEP, IMAGES_A_STEP = 512, 16
"""About a second's work, which is how often the progress bar moves and a time limit is checked."""


class Embed(Composite):
    """Maps a model's raw inputs to the same, with a vector for each of `columns` at the end of `features`.

    Images are not passed on.

    Args:
        encoders: All for text or all for images. Their vectors go side by side, at length 1 in all.
        columns: The inputs to encode: texts, image files' bytes, or `features` where that holds image arrays.
        black: In image arrays, the value that stands for black.
        white: In image arrays, the value that stands for white.
    """

    def __init__(
        self, encoders: Sequence[Encoder], columns: Sequence[str], black: float = 0, white: float = 255, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.encoders, self.columns, self.black, self.white = list(encoders), tuple(columns), black, white
        self.width, self.reads_text = sum(encoder.width for encoder in encoders), isinstance(encoders[0], TextEncoder)
        self.memory = Memory(self.width, TEXTS_A_STEP if self.reads_text else IMAGES_A_STEP)

    def call(self, inputs: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        vectors = self._encode(tf.concat([inputs[name] for name in self.columns], axis=0))
        if not self.reads_text:
            return {"features": vectors}
        return {**inputs, "features": tf.concat([inputs["features"], *tf.split(vectors, len(self.columns))], axis=1)}

    def on_rows(self, rows: Rows) -> Rows:
        """What `call` does, for training: see `bbtf.training.apply`. It encodes only what it hasn't seen."""

        def encode(items: np.ndarray, chosen: np.ndarray) -> np.ndarray:
            return self._encode(tf.constant(as_input(items[chosen]))).numpy()

        items = [rows.features if name == "features" else np.asarray(rows.strings[name]) for name in self.columns]
        vectors = [self.memory.vectors(column, partial(encode, column)) for column in items]
        if not self.reads_text:
            return replace(rows, features=vectors[0], strings={})
        return replace(rows, features=np.hstack([rows.features, *vectors], dtype=np.float32))

    def _encode(self, x: tf.Tensor) -> tf.Tensor:
        if x.dtype != tf.string:
            x = tf.clip_by_value(tf.where(tf.math.is_nan(x), (self.black + self.white) / 2, x), self.black, self.white)
            x = (x - self.black) * (255 / (self.white - self.black))
        return tf.concat([encoder(x) for encoder in self.encoders], axis=1) * len(self.encoders) ** -0.5


class Join(Composite):
    """Maps what `Embed` gives to rows of numbers: the other columns, the vectors, and the cosines between them.

    Args:
        others: The layer that encodes the other columns from the raw inputs, or None to leave them out.
        vectors: How many vectors a row has.
        width: The size of each.
        pool_rows: How many rows of the pool were encoded. The steps after this one see no others.
        column_names: Of the output.
    """

    slow = True

    def __init__(
        self, others: Layer | None, vectors: int, width: int, pool_rows: int, column_names: Sequence[str], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.others, self.vectors, self.width = others, vectors, width
        self.pool_rows, self.column_names = pool_rows, tuple(column_names)

    def call(self, inputs: dict[str, tf.Tensor]) -> tf.Tensor:
        numbers, *vectors = tf.split(inputs["features"], [-1] + [self.width] * self.vectors, axis=1)
        others = [] if self.others is None else [self.others({**inputs, "features": numbers})]
        cosines = [tf.reduce_sum(a * b, axis=1, keepdims=True) for a, b in combinations(vectors[:COMPARED], 2)]
        return tf.concat([*others, *vectors, *cosines], axis=1)
