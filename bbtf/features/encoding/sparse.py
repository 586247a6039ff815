"""Reduces sparse rows to their leading axes and their commonest columns."""

import numpy as np
import tensorflow as tf
from scipy import sparse

from bbtf.data import StringColumn
from bbtf.features.encoding.sample import Part, Sample, with_end
from bbtf.features.encoding.text import leading_axes
from bbtf.layers.inputs.sparse import SparseProduct, entries

VOCABULARY = 65_536
SAMPLE_BYTES = 2**23


def fit(sample: Sample, column: StringColumn, slots: int, topics: int) -> Part:
    rows = sampled(sample.inputs[column.input])
    vocabulary, scale, counts = commonest(rows, VOCABULARY)
    found = untrained(column.input, vocabulary, scale, 1).matrix({column.input: rows})
    axes = leading_axes(sparse.csr_array((found.values, np.int32(found.indices).T), tuple(found.shape))[:, :-1], topics)
    chosen, slot = np.sort(np.argsort(-counts, kind="stable")[:slots]), np.full(len(vocabulary), -1)
    slot[chosen] = np.arange(len(chosen))
    layer = SparseProduct(column.input, len(axes), axes.shape[1], len(chosen))
    names = [f"topic {number + 1}" for number in range(axes.shape[1])] + list(map(str, vocabulary[chosen]))
    layer.holding(0, vocabulary, scale, slot, axes, np.zeros(axes.shape[1]))
    return Part(layer, [f"{column.name}:{name}" for name in names])


def sampled(cells: np.ndarray) -> tf.Tensor:
    """Rows from all over, up to about SAMPLE_BYTES."""
    count = len(cells) * SAMPLE_BYTES // (1 + sum(map(len, cells)))
    return tf.constant(np.random.default_rng(0).permutation(cells)[: count + 1], tf.string)


def commonest(rows: tf.Tensor, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A vocabulary of indices, the scale that keeps each one's values within 1, and how often each occurs."""
    _, index, value = (part.numpy() for part in entries(rows, "rows"))
    indices, codes, counts = np.unique(index, return_inverse=True, return_counts=True)
    largest = np.ones(len(indices), np.float32)
    np.maximum.at(largest, codes, np.abs(value))
    kept = np.sort(np.argsort(-counts, kind="stable")[:most])
    return with_end(indices[kept]), np.append(1 / largest[kept], 0), counts[kept]


def untrained(column: str, vocabulary: np.ndarray, scale: np.ndarray, units: int) -> SparseProduct:
    zeros = np.zeros((len(vocabulary), units))
    return SparseProduct(column, *zeros.shape).holding(0, vocabulary, scale, np.full(len(zeros), -1), zeros, zeros[0])
