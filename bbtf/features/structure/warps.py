"""Learns the small moves that carry rows toward their neighbors (Lie generators, after Rao and Ruderman 1999).

For images, even with their pixels linearly mixed, these warps turn out to be shifts, slants and zooms.
"""

import numpy as np
from sklearn.preprocessing import normalize

from bbtf.features.structure.neighbors import sign_aligned

STEPS, PAIRS, MOMENTUM = 100, 2000, 0.8
RIDGE, BAND = 0.1, 2.0
"""The ridge on the amounts of each warp, and how far apart in log rank two axes may be for a warp to mix them."""
CURVATURE_GAIN = 1.5
"""A warp's curved path explains about this many times as much of a gap as its tangent does."""
HUB_CORRECTION = 0.3
"""Distances to a row are reduced by this share of its usual distance from its neighbors."""
BLOCK = 512


def tangents(x: np.ndarray, warps: np.ndarray) -> np.ndarray:
    """Rows by warps by columns, from `warps` of columns by warps by columns."""
    return (x @ warps.reshape(len(warps), -1)).reshape(len(x), warps.shape[1], -1)


def gram(moves: np.ndarray) -> np.ndarray:
    """The matrix of the ridge regression of a difference between rows on each row's tangents."""
    return moves @ moves.transpose(0, 2, 1) + RIDGE * np.eye(moves.shape[1], dtype=np.float32)


def orthonormal(warps: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Mixes the warps so that their moves of these rows are uncorrelated, and of length 1 on average."""
    moves = tangents(x, warps).transpose(1, 0, 2).reshape(warps.shape[1], -1).astype(np.float64)
    values, axes = np.linalg.eigh(moves @ moves.T / len(x))
    if values[-1] < 1e-12:
        return np.zeros_like(warps)
    return ((axes / np.sqrt(np.abs(values) + 1e-6 * values[-1])) @ axes.T).astype(np.float32) @ warps


def learn(x: np.ndarray, neighbors: np.ndarray, count: int, sign_blind: bool) -> np.ndarray:
    """Matrices A such that a row's neighbor is near x + Σ t x A, for amounts t that are fitted to each pair.

    A move that leaves the rows' spread alone is antisymmetric, and mixes only axes of like strength. Without those two
    constraints the matrices learn whatever differs most between neighbors.
    """
    x, rng, width = normalize(x), np.random.default_rng(0), x.shape[1]
    ranks = np.log(np.arange(width, dtype=np.float32) + 5)
    band = np.exp(-(((ranks[:, None] - ranks) / BAND) ** 2) / 2)[:, None]
    inverse = np.linalg.inv(x.T @ x / len(x) + 0.3 / width * np.eye(width)).astype(np.float32)
    warps, velocity = rng.standard_normal((width, count, width), np.float32), np.float32(0)
    identity = np.eye(count, dtype=np.float32)
    for step in range(STEPS):
        warps = orthonormal(band * (warps - warps.transpose(2, 1, 0)) / 2, x[:300])
        chosen = rng.integers(len(x), size=PAIRS)
        first, second = x[chosen], x[neighbors[chosen, rng.integers(neighbors.shape[1], size=PAIRS)]]
        second = sign_aligned(second, first) if sign_blind else second
        middle, gap = normalize(first + second), first - second
        moves = tangents(middle, warps)
        amounts = np.linalg.solve(gram(moves), moves @ gap[..., None])[..., 0]
        residual = gap - (amounts[:, None] @ moves)[:, 0]
        amounts = amounts @ np.linalg.inv(amounts.T @ amounts + 1e-6 * identity)
        gradient = (middle @ inverse).T @ (amounts[..., None] * residual[:, None]).reshape(PAIRS, -1)
        velocity = MOMENTUM * velocity + gradient.reshape(warps.shape)
        warps = warps + min(1, 2 - 2 * step / STEPS) * velocity
    return band * (warps - warps.transpose(2, 1, 0)) / 2


class TangentRanking:
    """Orders a row's neighbors by the part of their distance that no warp explains (after Simard et al. 1993).

    A row in a dense region is near many others by chance (hubness), so distances to rows in sparse ones are reduced.
    """

    def __init__(self, rows: np.ndarray, warps: np.ndarray, neighbors: np.ndarray) -> None:
        self.rows = normalize(rows)
        self.warps = orthonormal(warps, self.rows[:1000])
        self.inverses = np.concatenate([np.linalg.inv(gram(tangents(x, self.warps))) for x in _blocks(self.rows)])
        distances = self.distances(self.rows, neighbors)
        self.correction = HUB_CORRECTION * np.sort(distances, axis=1)[:, : -(-neighbors.shape[1] // 3)].mean(1)
        self.neighbors = self._ordered(neighbors, distances)

    def __call__(self, x: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
        return self._ordered(neighbors, self.distances(normalize(x), neighbors))

    def _ordered(self, neighbors: np.ndarray, distances: np.ndarray) -> np.ndarray:
        return np.take_along_axis(neighbors, np.argsort(distances - self.correction[neighbors], axis=1), axis=1)

    def distances(self, x: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
        """Squared, from rows of length 1. Warps are antisymmetric, so a gap's overlaps are the same from both ends."""
        found = []
        for rows, near in zip(_blocks(x), _blocks(neighbors), strict=True):
            moves, gaps = tangents(rows, self.warps), self.rows[near] - rows[:, None]
            overlaps = gaps @ moves.transpose(0, 2, 1)
            inverses = np.linalg.inv(gram(moves))[:, None] + self.inverses[near]
            explained = np.einsum("nka,nkab,nkb->nk", overlaps, inverses, overlaps) / 2
            found.append(np.einsum("nkc,nkc->nk", gaps, gaps) - CURVATURE_GAIN * explained)
        return np.concatenate(found)


def _blocks(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, range(BLOCK, len(rows), BLOCK))
