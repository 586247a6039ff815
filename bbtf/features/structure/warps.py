"""Learns the small moves that carry rows toward their neighbors (Lie generators, after Rao and Ruderman 1999).

Behind a random matrix, those of images turn out to be shifts, slants and zooms.
"""

import numpy as np
from sklearn.preprocessing import normalize

from bbtf.features.structure.graph import Graph
from bbtf.features.structure.neighbors import facing

STEPS, PAIRS, MOMENTUM = 100, 2000, 0.8
RIDGE, BAND = 0.1, 2.0


def tangents(x: np.ndarray, warps: np.ndarray) -> np.ndarray:
    """Rows by warps by columns, from `warps` of columns by warps by columns."""
    return (x @ warps.reshape(len(warps), -1)).reshape(len(x), warps.shape[1], -1)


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
    warps, speed = rng.standard_normal((width, count, width), np.float32), np.float32(0)
    identity = np.eye(count, dtype=np.float32)
    for step in range(STEPS):
        warps = orthonormal(band * (warps - warps.transpose(2, 1, 0)) / 2, x[:300])
        chosen = rng.integers(len(x), size=PAIRS)
        first, second = x[chosen], x[neighbors[chosen, rng.integers(neighbors.shape[1], size=PAIRS)]]
        second = facing(second, first) if sign_blind else second
        middle, gap = normalize(first + second), first - second
        moves = tangents(middle, warps)
        amounts = np.linalg.solve(moves @ moves.transpose(0, 2, 1) + RIDGE * identity, moves @ gap[..., None])[..., 0]
        rest = gap - (amounts[:, None] @ moves)[:, 0]
        amounts = amounts @ np.linalg.inv(amounts.T @ amounts + 1e-6 * identity)
        slope = (middle @ inverse).T @ (amounts[..., None] * rest[:, None]).reshape(PAIRS, -1)
        speed = MOMENTUM * speed + slope.reshape(warps.shape)
        warps = warps + min(1, 2 - 2 * step / STEPS) * speed
    return band * (warps - warps.transpose(2, 1, 0)) / 2


def warps_of(graph: Graph, count: int) -> np.ndarray:
    """For all of the pool's columns. Those that the graph leaves out don't move."""

    def compute() -> np.ndarray:
        warps = np.zeros((graph.pool.width, count, graph.pool.width), np.float32)
        learned = learn(graph.rows, graph.neighbors, count, graph.sign_blind)
        warps[np.ix_(graph.columns, np.arange(count), graph.columns)] = learned
        return warps

    return graph.kept(f"warps {count}", compute)
