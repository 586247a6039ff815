"""The graph that joins each pool row to its neighbors, and its spectral embedding (Laplacian eigenmaps).

A row's coordinates in that embedding are called its place.
"""

from collections.abc import Callable

import numpy as np
import scipy.linalg
import scipy.sparse
from sklearn.preprocessing import normalize

from bbtf.features.structure.neighbors import Index
from bbtf.features.structure.warps import TangentRanking, learn
from bbtf.training import Context, Pool

AXES, NEIGHBORS, CANDIDATES, WARPS = 80, 10, 30, 6
"""The columns that the graph uses, each row's links, the neighbors that they are chosen from, and the warps."""
GRAPH_ROWS = 80_000
TANGENT_ROWS = 10_000
"""From this many rows, a row's links are chosen among its candidates by tangent distance."""
VECTORS_PER_CLASS, MAX_VECTORS = 1.5, 40
"""About how many eigenvectors count in the embedding."""
FILTER_DEGREE, FILTER_CUTOFF = 40, 0.96
"""The Chebyshev filter's degree, and the eigenvalue of the normalized adjacency matrix below which it damps."""


def rank_weights(count: int, falloff: float = 1.5) -> np.ndarray:
    """Far neighbors count little, since it is they that cross from one class to another."""
    return np.arange(1, count + 1, dtype=np.float32) ** -falloff


def random_walk(neighbors: np.ndarray, falloff: float = 1.5) -> scipy.sparse.csr_array:
    """The symmetric normalized adjacency matrix: each link's weight over the roots of its ends' degrees."""
    (rows, count), weights = neighbors.shape, rank_weights(neighbors.shape[1], falloff)
    links = scipy.sparse.csr_array(
        (np.tile(weights, rows), neighbors.ravel(), np.arange(0, neighbors.size + 1, count)), (rows, rows)
    )
    links = links + links.T
    scale = scipy.sparse.diags_array(links.sum(1) ** -0.5)
    return (scale @ links @ scale).astype(np.float32).tocsr()


def cluster_places(neighbors: np.ndarray, knee: int) -> np.ndarray:
    """A spectral embedding of length 1, mostly in the first `knee` eigenvectors. A cluster's rows fall together."""
    values, vectors = laplacian_eigenvectors(neighbors, 2 * knee + 18)
    return normalize(vectors * (values + values[min(knee, len(values) - 1)] + 1e-4) ** -3)


def laplacian_eigenvectors(neighbors: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The least eigenvalues of the normalized Laplacian, and their eigenvectors.

    By a Chebyshev filter, which takes a fixed time even where the graph falls into many parts and Lanczos stalls.
    """
    rows, walk = len(neighbors), random_walk(neighbors)
    shift = scipy.sparse.eye_array(rows, dtype=np.float32) * np.float32((1 - FILTER_CUTOFF) / 2)
    step = (walk + shift) / ((1 + FILTER_CUTOFF) / 4)
    previous = np.random.default_rng(0).standard_normal((rows, min(count, rows)), np.float32)
    current = step @ previous / 2
    for _ in range(FILTER_DEGREE):
        previous, current = current, step @ current - previous
    basis = scipy.linalg.qr(current, mode="economic", check_finite=False)[0]
    values, rotation = np.linalg.eigh(basis.T @ (walk @ basis))
    return np.maximum(1 - values[::-1], 0), basis @ rotation[:, ::-1]


class Graph:
    """The neighbor graph of a pool's first `rows`, in the columns with the most variance."""

    def __init__(self, pool: Pool, rows: int, sign_blind: bool, context: Context) -> None:
        sample = pool.sample(rows)
        self.pool, self.sign_blind, self.key = pool, sign_blind, (rows, sign_blind)
        self.columns = np.sort(np.argsort(-sample[:2000].var(0), kind="stable")[:AXES])
        self.unit_rows = has_unit_rows(sample)
        self.rows, self.context = self.narrowed(sample), context
        wide_enough = len(self.columns) > 4 * WARPS  # In few columns, warps can explain any difference.
        self.by_tangents = len(sample) >= TANGENT_ROWS and self.unit_rows and not sign_blind and wide_enough
        self.count = CANDIDATES if self.by_tangents else min(NEIGHBORS, len(sample) - 1)

    @property
    def index(self) -> Index:
        return self.pool.once((Index, *self.key), lambda: Index(self.rows, self.sign_blind))

    @property
    def neighbors(self) -> np.ndarray:
        """Each row's nearest, by plain distance."""
        return self.shared(f"neighbors {self.count}", lambda: self.index.search(self.rows, self.count + 1)[:, 1:])

    def warps(self, count: int) -> np.ndarray:
        """The warps learned from pairs of neighbors, in the graph's columns."""
        return self.shared(
            f"warps {count}", lambda: learn(self.rows, self.neighbors[:, :NEIGHBORS], count, self.sign_blind)
        )

    def links(self, x: np.ndarray | None = None) -> np.ndarray:
        """The pool rows that other rows are joined to, or by default the pool's own. The closest come first."""
        if not self.by_tangents:
            return self.neighbors if x is None else self.index.search(x, self.count)
        key = (TangentRanking, *self.key)
        ranking = self.pool.once(key, lambda: TangentRanking(self.rows, self.warps(WARPS), self.neighbors))
        return (ranking.neighbors if x is None else ranking(x, self.index.search(x, self.count)))[:, :NEIGHBORS]

    def shared(self, name: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """Computes something from the graph once for all folds, and for a resumed job."""
        return self.pool.once(
            (name, *self.key), lambda: self.context.checkpointed((name, self.sign_blind, self.rows), compute)
        )

    @classmethod
    def of(cls, pool: Pool, rows: int, sign_blind: bool, context: Context) -> "Graph":
        return pool.once((cls, rows, sign_blind), lambda: cls(pool, rows, sign_blind, context))

    def narrowed(self, x: np.ndarray) -> np.ndarray:
        return normalize(x[:, self.columns]) if self.unit_rows else x[:, self.columns]

    def places(self, x: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
        """The spectral embedding of the rows `x`, interpolated from their neighbors, and that of the pool's rows."""
        knee = min(round(VECTORS_PER_CLASS * classes), MAX_VECTORS)
        own = self.shared(f"places {knee}", lambda: cluster_places(self.links(), knee))
        links = self.links(self.narrowed(x))
        return normalize(rank_weights(links.shape[1]) @ own[links]), own


def has_unit_rows(rows: np.ndarray) -> bool:
    return bool(np.mean(np.abs(np.linalg.norm(rows[:200], axis=1) - 1) < 1e-3) > 0.5)
