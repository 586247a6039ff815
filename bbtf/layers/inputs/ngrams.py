"""Text columns to class scores, through their words and runs of characters."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from bbtf.layers.base import Layer
from bbtf.layers.inputs.text import Bag, bag, terms, tf_idf
from bbtf.layers.inputs.unicode import composed

SPELLED = 1024
"""Runs of characters come from this many at the start of a text, since each character begins four."""


def ngrams(inputs: dict[str, tf.Tensor], columns: Sequence[str]) -> Bag:
    """Each cell's words, pairs of words, and runs of 2 to 5 characters of a word with a space at each end."""
    texts = composed(tf.strings.unicode_transcode(tf.concat([inputs[name] for name in columns], 0), "UTF-8", "UTF-8"))
    start = tf.strings.lower(tf.strings.substr(texts, 0, SPELLED, unit="UTF8_CHAR"), "utf-8")
    words = tf.strings.split(tf.strings.regex_replace(start, r"\pZ", " "))
    runs = tf.strings.ngrams(tf.strings.unicode_split(" " + words.values + " ", "UTF-8"), [2, 3, 4, 5], "")
    whole = bag(terms(tf.strings.regex_replace(texts, r"\pP", " ")))
    parts = bag(words.with_values(runs).merge_dims(1, 2))
    # Shifting the fingerprints keeps the columns apart, and a word from the run that spells it.
    text, key, count = (tf.concat(pair, 0) for pair in zip(whole, parts._replace(key=parts.key + 1), strict=True))
    return Bag(text, key + 2 * tf.cast(text // tf.size(inputs[columns[0]]), tf.int64), count)


class Ngrams(Layer):
    """A linear map from the TF-IDF of each text's n-grams to class scores.

    Args:
        columns: The names of the string inputs to read.
        entries: The size of the vocabulary, whose last entry stands for all that it lacks.
        classes: The number of scores.
    """

    def __init__(self, columns: Sequence[str], entries: int, classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.columns, self.entries, self.classes = tuple(columns), entries, classes

    def build(self, shape: Any) -> None:
        self.vocabulary = self.fixed("vocabulary", self.entries, dtype="int64")
        self.rarity = self.fixed("rarity", self.entries)
        self.kernel, self.bias = self.fixed("kernel", self.entries, self.classes), self.fixed("bias", self.classes)

    def matrix(self, inputs: dict[str, tf.Tensor]) -> tf.SparseTensor:
        found, rows = ngrams(inputs, self.columns), tf.size(inputs[self.columns[0]])
        entry, weight = tf_idf(found, self.vocabulary, self.rarity, rows * len(self.columns))
        places = tf.cast(tf.stack([found.text % rows, entry], axis=1), tf.int64)
        return tf.SparseTensor(places, weight, tf.cast([rows, self.entries], tf.int64))

    def call(self, inputs: dict[str, tf.Tensor]) -> tf.Tensor:
        with tf.device("/CPU:0"):  # On a GPU this product raises under op determinism.
            return tf.sparse.sparse_dense_matmul(self.matrix(inputs), self.kernel) + self.bias
