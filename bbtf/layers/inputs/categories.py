"""Category columns as numbers."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from bbtf.layers.base import Layer
from bbtf.layers.inputs.strings import FINGERPRINTS, distinct, find, fingerprint, scatter, trim
from bbtf.layers.inputs.unicode import composed


def spellings(strings: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """An exact and a loose fingerprint. They follow `bbtf.data.cells.spelling`, since a server gets raw strings.

    The exact one ignores space around the value, and takes 1.0 for 1. The loose one also ignores letter case, the
    spacing within, and the zeros that a spreadsheet drops from 007 and 1.10.
    """
    exact = tf.strings.regex_replace(composed(trim(strings)), "\xa0", " ")
    exact = tf.strings.regex_replace(exact, r"^(-?\d+)(\.0+|,00?)$", r"\1")
    loose = tf.strings.regex_replace(tf.strings.lower(exact, "utf-8"), r"[\s\pZ]+", " ")
    loose = tf.strings.regex_replace(loose, r"^\+?(-?)0*(\d+)(?:(\.\d*?[1-9])0*)?$", r"\1\2\3")
    return fingerprint(exact), fingerprint(loose)


def keys(prints: Any, column: Any, loose: bool) -> Any:
    """Fingerprints, made distinct between the columns and the two ways of matching."""
    return prints + (2 * column + int(loose)) * FINGERPRINTS


class Categories(Layer):
    """One-hot codes for category columns, then how common the value is for some of them.

    A value is looked up by its exact spelling, and then loosely. An unknown one gives zeros.

    Args:
        columns: The inputs to read.
        entries: The size of the vocabulary.
        slots: The number of one-hot columns.
        ranked: The positions in `columns` of those that also get the value's commonness.
    """

    def __init__(self, columns: Sequence[str], entries: int, slots: int, ranked: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.columns, self.entries, self.slots, self.ranked = tuple(columns), entries, slots, tuple(map(int, ranked))

    def build(self, shape: Any) -> None:
        self.vocabulary = self.fixed("vocabulary", self.entries, dtype="int64")
        self.slot = self.fixed("slot", self.entries, dtype="int32")
        self.commonness = self.fixed("commonness", self.entries)

    def call(self, inputs: dict[str, tf.Tensor]) -> tf.Tensor:
        values, index = distinct(inputs, self.columns)
        rows, count = tf.shape(index)[0], len(self.columns)
        cells = tf.cast(index, tf.int64) * count + tf.range(count, dtype=tf.int64)
        pairs, back = tf.unique(tf.reshape(cells, [-1]))  # each value is looked up once for each column it is in
        exact, loose = (
            find(self.vocabulary, keys(tf.gather(prints, pairs // count), pairs % count, is_loose))
            for prints, is_loose in zip(spellings(values), (False, True), strict=True)
        )
        entry = tf.reshape(tf.gather(tf.where(exact < self.entries - 1, exact, loose), back), [rows, count])
        slot = tf.gather(self.slot, entry)
        one_hot = scatter(tf.ones_like(slot, tf.float32), tf.range(rows)[:, None], slot, rows, self.slots)
        ranked = tf.gather(entry, tf.constant(self.ranked, tf.int32), axis=1)
        encoded = tf.concat([one_hot, tf.gather(self.commonness, ranked)], axis=1)
        return tf.ensure_shape(encoded, [None, self.slots + len(self.ranked)])


class SameCategory(Layer):
    """1 for each pair of string inputs that hold the same value, and 0 otherwise. Missing equals nothing.

    Args:
        first: The name of each pair's first input.
        second: The name of its second.
    """

    def __init__(self, first: Sequence[str], second: Sequence[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.first, self.second = tuple(first), tuple(second)

    def call(self, inputs: dict[str, tf.Tensor]) -> tf.Tensor:
        values, index = distinct(inputs, (*self.first, *self.second))
        a, b = tf.split(tf.gather(spellings(values)[1], index), 2, axis=1)
        return tf.cast(tf.equal(a, b) & tf.not_equal(a, fingerprint(tf.constant(""))), tf.float32)
