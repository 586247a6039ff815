"""Text columns as numbers."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import tensorflow as tf

from bbtf.layers.base import Layer
from bbtf.layers.inputs.strings import FINGERPRINTS, distinct, find, fingerprint, scatter, trim
from bbtf.layers.inputs.unicode import composed

READ_BYTES = 8192
"""Terms come from this much of the start of a text."""
COMPARED = 4
"""The first so many inputs are compared with each other."""
_SPANS = {"question marks": r"?\x{ff1f}\x{61f}", "exclamation marks": r"!\x{ff01}", "digits": r"\pN"}
STYLE = ("length", *_SPANS, "capitals", "punctuation", "link", "empty")
OVERLAP = ("cosine", "first covered", "second covered", "topic cosine")
# A mark is a word of its own, and so is each character of the scripts that put no space between words.
_SINGLE = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[^\pL\pM\pN\s])"


class Bag(NamedTuple):
    """One entry for each different term of each text."""

    text: tf.Tensor
    key: tf.Tensor
    """The term's fingerprint, plus the text's number times `FINGERPRINTS`."""
    count: tf.Tensor


def terms(texts: tf.Tensor) -> tf.RaggedTensor:
    """Each text's words and pairs of neighboring words, in lower case."""
    start = tf.strings.lower(tf.strings.substr(texts, 0, READ_BYTES), "utf-8")
    spaced = tf.strings.regex_replace(tf.strings.regex_replace(start, "\xa0|\u3000", " "), _SINGLE, r" \1 ")
    return tf.strings.ngrams(tf.strings.split(spaced), [1, 2])


def bag(found: tf.RaggedTensor) -> Bag:
    key, _, count = tf.unique_with_counts(found.value_rowids() * FINGERPRINTS + fingerprint(found.values))
    return Bag(tf.cast(key // FINGERPRINTS, tf.int32), key, tf.cast(count, tf.float32))


def style(texts: tf.Tensor) -> tf.Tensor:
    """The values that `STYLE` names: counts on a log scale, two shares of the characters, and two of 0 or 1."""

    def length(strings: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.strings.length(strings, unit="UTF8_CHAR"), tf.float32)

    def count(characters: str) -> tf.Tensor:
        return length(tf.strings.regex_replace(texts, f"[^{characters}]+", ""))

    size = length(texts)
    counts = [tf.math.log1p(value) for value in (size, *map(count, _SPANS.values()))]
    shares = [count(characters) / tf.maximum(size, 1) for characters in (r"\p{Lu}", r"\pP\pS")]
    link = tf.strings.regex_full_match(texts, r"(?is).*(https?://|www\.|\w@\w+\.\w).*")
    return tf.stack([*counts, *shares, tf.cast(link, tf.float32), tf.cast(size < 1, tf.float32)], axis=1)


class Texts(Layer):
    """For each input, its `STYLE`, its topics and the TF-IDF of some terms. Then `OVERLAP` for each pair of inputs.

    Args:
        columns: The inputs to read.
        entries: The size of the vocabulary, which the inputs share.
        topics: The number of its leading singular vectors.
        slots: The number of terms that have a column of their own.
        kept: The values to give, counting through all those of the first input, then those of the second, and so on.
    """

    def __init__(
        self, columns: Sequence[str], entries: int, topics: int, slots: int, kept: Sequence[int], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.columns, self.entries, self.topics, self.slots = tuple(columns), entries, topics, slots
        self.kept = tuple(map(int, kept))

    def build(self, shape: Any) -> None:
        self.vocabulary = self.fixed("vocabulary", self.entries, dtype="int64")
        self.rarity = self.fixed("rarity", self.entries)
        self.slot = self.fixed("slot", self.entries, dtype="int32")
        self.axes = self.fixed("axes", self.entries, self.topics)

    def call(self, inputs: dict[str, tf.Tensor]) -> tf.Tensor:
        texts, index = distinct(inputs, self.columns)
        texts, count = composed(trim(texts)), tf.size(texts)
        found = bag(terms(texts))
        entry, weight = tf_idf(found, self.vocabulary, self.rarity, count)
        places = tf.cast(tf.stack([found.text, entry], axis=1), tf.int64)
        shape = tf.cast(tf.stack([count, self.entries]), tf.int64)
        with tf.device("/CPU:0"):  # On a GPU this op raises under op determinism.
            topics = tf.sparse.sparse_dense_matmul(tf.SparseTensor(places, weight, shape), self.axes)
        slots = scatter(weight, found.text, tf.gather(self.slot, entry), count, self.slots)
        values = tf.gather(tf.concat([style(texts), topics, slots], axis=1), index)
        width = len(self.columns) * (len(STYLE) + self.topics + self.slots)
        outputs = [tf.gather(tf.reshape(values, [tf.shape(index)[0], width]), self.kept, axis=1)]
        directions = tf.math.l2_normalize(topics, axis=1)
        for first, second in combinations(range(min(len(self.columns), COMPARED)), 2):
            a, b = index[:, first], index[:, second]
            alike = tf.reduce_sum(tf.gather(directions, a) * tf.gather(directions, b), axis=1)
            outputs.append(tf.stack([*_overlap(found, weight, count, a, b), alike], axis=1))
        return tf.concat(outputs, axis=1)


def tf_idf(found: Bag, vocabulary: tf.Tensor, rarity: tf.Tensor, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each term's entry in the vocabulary, and its weight. A text's weights, unknown terms included, have length 1."""
    entry = find(vocabulary, found.key % FINGERPRINTS)
    weight = (1 + tf.math.log(found.count)) * tf.gather(rarity, entry)
    return entry, weight * tf.gather(
        tf.math.rsqrt(tf.math.unsorted_segment_sum(weight**2, found.text, texts)), found.text
    )


def _overlap(found: Bag, weight: tf.Tensor, texts: tf.Tensor, a: tf.Tensor, b: tf.Tensor) -> list[tf.Tensor]:
    """For each row, the cosine of its texts `a` and `b`, and how much of each is in the terms they share."""
    starts = tf.searchsorted(found.text, tf.range(texts + 1))
    both, rows = tf.concat([a, b], axis=0), tf.size(a)
    own = tf.ragged.range(tf.gather(starts, both), tf.gather(starts, both + 1), row_splits_dtype=tf.int32)
    row, in_b = own.value_rowids() % tf.maximum(rows, 1), own.value_rowids() >= rows
    key, term = tf.unique(tf.cast(row, tf.int64) * FINGERPRINTS + tf.gather(found.key, own.values) % FINGERPRINTS)
    u, v = tf.unstack(scatter(tf.gather(weight, own.values), term, tf.cast(in_b, tf.int32), tf.size(key), 2), axis=1)
    products = (u * v, u * u * tf.sign(v), v * v * tf.sign(u))
    return [tf.math.unsorted_segment_sum(product, key // FINGERPRINTS, rows) for product in products]
