"""Learns a vocabulary and its topics from the pool's texts."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import tensorflow as tf
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from bbtf.data import StringColumn
from bbtf.features.encoding.sample import Part, Sample, with_end
from bbtf.layers.inputs import text as graph
from bbtf.layers.inputs.strings import FINGERPRINTS, fingerprint

VOCABULARY = 16_384
SAMPLE_BYTES = 2**23
"""Of all text columns together."""
TEXTS_PER_TERM, TEXTS_PER_TOPIC = 10, 30
"""A column of few different texts, such as the question that many answers repeat, gives few values."""


def fit(sample: Sample, columns: Sequence[StringColumn], terms: int, topics: int) -> Part:
    own = [_different(sample.inputs[column.input], SAMPLE_BYTES // len(columns)) for column in columns]
    texts, sizes = np.concatenate(own), np.array([len(part) for part in own])
    spelled = graph.terms(tf.constant(texts, tf.string))
    found = graph.bag(spelled)
    keys, counts = np.unique(found.key.numpy() % FINGERPRINTS, return_counts=True)
    common = np.sort(np.argsort(-counts, kind="stable")[: min(VOCABULARY, np.sum(counts > 1))])
    vocabulary = with_end(keys[common])
    rarity = 1 + np.log((1 + len(texts)) / (1 + np.append(counts[common], 1)), dtype=np.float32)
    entry, weight = graph.tf_idf(found, tf.constant(vocabulary), tf.constant(rarity), len(texts))
    matrix = sparse.csr_array((weight, (found.text, entry)), (len(texts), len(vocabulary)))[:, :-1]
    axes = leading_axes(matrix, topics)

    shares = sizes / max(sizes.sum(), 1)
    wanted = np.minimum(np.maximum(sizes // TEXTS_PER_TERM, 64), (terms * shares).astype(int))
    chosen = [
        _commonest(matrix[end - size : end], count)
        for end, size, count in zip(np.cumsum(sizes), sizes, wanted, strict=True)
    ]
    slotted = np.unique(np.concatenate(chosen))
    slot = np.full(len(vocabulary), -1)
    slot[slotted] = np.arange(len(slotted))
    labels = [*graph.STYLE, *(f"topic {k + 1}" for k in range(axes.shape[1])), *_spell(vocabulary[slotted], spelled)]
    kept, names = [], []
    for at, column in enumerate(columns):
        used = min(axes.shape[1], max(8, min(sizes[at] // TEXTS_PER_TOPIC, int(4 * topics * shares[at]))))
        places = [*range(len(graph.STYLE) + used), *(len(graph.STYLE) + axes.shape[1] + slot[chosen[at]])]
        kept += [at * len(labels) + place for place in places]
        names += [f"{column.name}:{labels[place]}" for place in places]
    for first, second in combinations(columns[: graph.COMPARED], 2):
        names += [f"{first.name}~{second.name}:{what}" for what in graph.OVERLAP]
    layer = graph.Texts([column.input for column in columns], len(vocabulary), axes.shape[1], len(slotted), kept)
    return Part(layer.holding(0, vocabulary, rarity, slot, axes), names)


def _different(cells: np.ndarray, most: int) -> np.ndarray:
    """A column's different texts, up to about so many bytes."""
    texts = pd.unique(cells)
    return texts[: 1 + np.searchsorted(np.cumsum([min(len(text), graph.READ_BYTES) for text in texts]), most)]


def leading_axes(matrix: sparse.csr_array, count: int) -> np.ndarray:
    """Latent semantic analysis. The last row, of zeros, is for unknown terms."""
    if not matrix.shape[1]:
        return np.zeros((1, 1))
    transposed = randomized_svd(matrix, min(count, *matrix.shape), n_iter=3, random_state=0)[2]
    return np.pad(transposed.T, ((0, 1), (0, 0)))


def _commonest(matrix: sparse.csr_array, count: int) -> np.ndarray:
    texts = np.bincount(matrix.indices, minlength=matrix.shape[1])
    return np.argsort(-texts, kind="stable")[: min(count, np.sum(texts > 1))]


def _spell(keys: np.ndarray, terms: tf.RaggedTensor) -> list[str]:
    prints, first = np.unique(fingerprint(terms.values), return_index=True)
    return [f"'{term.decode()}'" for term in tf.gather(terms.values, first[np.searchsorted(prints, keys)]).numpy()]
