"""Which rows are most worth labeling."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin

SHORTLIST = 4
"""Uncertain rows considered for each one chosen."""
MAX_CLUSTERS = 1000


def uncertainty(probabilities: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """1 less the lead of the chosen class over the likeliest other. Over 1 where a threshold chose the less likely."""
    others = probabilities.copy()
    others[np.arange(len(chosen)), chosen] = 0
    return 1 - (probabilities[np.arange(len(chosen)), chosen] - others.max(1))


def diverse(embedding: np.ndarray, uncertainties: np.ndarray, count: int) -> np.ndarray:
    """`count` of the rows, one from each cluster of them (Zhdanov 2019), the most uncertain clusters' first."""
    unique = np.unique(embedding, axis=0, return_index=True)[1]
    x, weights, clusters = embedding[unique], uncertainties[unique] + 1e-6, min(count, len(unique), MAX_CLUSTERS)
    found = KMeans(clusters, n_init=1, max_iter=30, random_state=0).fit(x, sample_weight=weights)
    mass = np.bincount(found.labels_, weights, clusters)
    central = unique[pairwise_distances_argmin(found.cluster_centers_, x)[np.argsort(-mass, kind="stable")]]
    most_uncertain = np.argsort(-uncertainties, kind="stable")
    order = dict.fromkeys([*central, *most_uncertain[np.isin(most_uncertain, unique)], *most_uncertain])
    return np.array(list(order)[:count])
