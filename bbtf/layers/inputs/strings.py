"""What the input layers share.

A vocabulary is a sorted array of fingerprints. Unlike a lookup table, it is a plain weight: it needs no asset file
and no initializer, and holds any Unicode.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

FINGERPRINTS = 2**44
"""A fingerprint is below this, which leaves 19 bits of an int64 for the number of a column or a row."""


def fingerprint(strings: tf.Tensor) -> tf.Tensor:
    return tf.strings.to_hash_bucket_fast(strings, FINGERPRINTS)


def find(vocabulary: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
    """Each key's place. The vocabulary's last entry is above every key, and stands for those that aren't in it."""
    place = tf.searchsorted(vocabulary, keys)
    return tf.where(tf.equal(tf.gather(vocabulary, place), keys), place, vocabulary.shape[0] - 1)


def distinct(inputs: dict[str, tf.Tensor], names: Sequence[str]) -> tuple[tf.Tensor, tf.Tensor]:
    """The different strings in these inputs, as valid UTF-8, and rows by inputs of indices into them."""
    values, index = tf.unique(tf.concat([inputs[name] for name in names], axis=0))
    rows = tf.shape(inputs[names[0]])[0]
    values = tf.strings.unicode_transcode(values, "UTF-8", "UTF-8")
    return values, tf.transpose(tf.reshape(index, [len(names), rows]))


def trim(strings: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(strings, r"^[\s\pZ\v\x1c-\x1f\x85]+|[\s\pZ\v\x1c-\x1f\x85]+$", "")


def refuse(wrong: tf.Tensor, columns: Sequence[str], problem: str, x: tf.Tensor) -> tf.Tensor:
    """Gives `x`, or fails with INVALID_ARGUMENT and names the first of the `columns` that `wrong` marks in any row."""
    marked = tf.reduce_any(wrong, axis=0)
    message = (
        "column `"
        + tf.gather(tf.constant(np.array(columns, object)), tf.argmax(tf.cast(marked, tf.int32)))
        + f"` {problem}"
    )
    with tf.control_dependencies([tf.Assert(~tf.reduce_any(marked), [message])]):
        return tf.identity(x)


def scatter(values: tf.Tensor, row: tf.Tensor, column: tf.Tensor, rows: tf.Tensor, width: int) -> tf.Tensor:
    """A matrix of zeros with `values` added at these places. Those with the column -1 are left out."""
    cells = tf.math.unsorted_segment_sum(values, tf.where(column < 0, -1, row * width + column), rows * width)
    return tf.reshape(cells, [rows, width])
