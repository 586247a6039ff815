"""The graph that joins each pool row to its neighbors, and its slow modes (Laplacian eigenmaps)."""

from collections.abc import Callable

import numpy as np
import scipy.linalg
import scipy.sparse
from sklearn.preprocessing import normalize

from bbtf.features.structure.neighbors import Index
from bbtf.features.structure.warps import TangentRanking, learn
from bbtf.training import Context, Pool

AXES, NEIGHBORS, CANDIDATES, WARPS = 80, 10, 30, 6
GRAPH_ROWS = 80_000
RANKED_ROWS = 10_000
"""From this many rows, a row's links are chosen among its candidates by tangent distance."""
MODES_A_CLASS, MOST_MODES = 1.5, 40
"""About how many of the slowest modes count in a row's place."""
SWEEPS, DAMPED = 40, 0.96


def rank_weights(count: int, falloff: float = 1.5) -> np.ndarray:
    """Far neighbors count little, since it is they that cross from one class to another."""
    return np.arange(1, count + 1, dtype=np.float32) ** -falloff


def random_walk(neighbors: np.ndarray, falloff: float = 1.5) -> scipy.sparse.csr_array:
    """The graph's links in both directions, each over the roots of its ends' degrees."""
    (rows, count), weights = neighbors.shape, rank_weights(neighbors.shape[1], falloff)
    links = scipy.sparse.csr_array(
        (np.tile(weights, rows), neighbors.ravel(), np.arange(0, neighbors.size + 1, count)), (rows, rows)
    )
    links = links + links.T
    scale = scipy.sparse.diags_array(links.sum(1) ** -0.5)
    return (scale @ links @ scale).astype(np.float32).tocsr()


def cluster_places(neighbors: np.ndarray, knee: int) -> np.ndarray:
    """Each row's place, of length 1, among about the `knee` slowest modes. The rows of a cluster fall together."""
    values, modes = slow_modes(neighbors, 2 * knee + 18)
    return normalize(modes * (values + values[min(knee, len(values) - 1)] + 1e-4) ** -3)


def slow_modes(neighbors: np.ndarray, modes: int) -> tuple[np.ndarray, np.ndarray]:
    """The least eigenvalues of the normalized Laplacian, and their eigenvectors.

    By a Chebyshev filter, which takes a fixed time even where the graph falls into many parts and Lanczos stalls.
    """
    rows, walk = len(neighbors), random_walk(neighbors)
    step = (walk + scipy.sparse.eye_array(rows, dtype=np.float32) * np.float32((1 - DAMPED) / 2)) / ((1 + DAMPED) / 4)
    before = np.random.default_rng(0).standard_normal((rows, min(modes, rows)), np.float32)
    now = step @ before / 2
    for _ in range(SWEEPS):
        before, now = now, step @ now - before
    basis = scipy.linalg.qr(now, mode="economic", check_finite=False)[0]
    values, turn = np.linalg.eigh(basis.T @ (walk @ basis))
    return np.maximum(1 - values[::-1], 0), basis @ turn[:, ::-1]


class Graph:
    """Over the first `rows` of a pool, in its strongest columns."""

    def __init__(self, pool: Pool, rows: int, sign_blind: bool, context: Context) -> None:
        sample = pool.sample(rows)
        self.pool, self.sign_blind, self.key = pool, sign_blind, (rows, sign_blind)
        self.columns = np.sort(np.argsort(-sample[:2000].var(0), kind="stable")[:AXES])
        self.unit_rows = has_unit_rows(sample)
        self.rows, self.context = self.narrowed(sample), context
        roomy = len(self.columns) > 4 * WARPS  # or the warps would explain any gap
        self.ranked = len(sample) >= RANKED_ROWS and self.unit_rows and not sign_blind and roomy
        self.count = CANDIDATES if self.ranked else min(NEIGHBORS, len(sample) - 1)

    @property
    def index(self) -> Index:
        return self.pool.once((Index, *self.key), lambda: Index(self.rows, self.sign_blind))

    @property
    def neighbors(self) -> np.ndarray:
        """Each row's nearest, by plain distance."""
        return self.shared(f"neighbors {self.count}", lambda: self.index.search(self.rows, self.count + 1)[:, 1:])

    def warps(self, count: int) -> np.ndarray:
        """In the graph's columns."""
        return self.shared(
            f"warps {count}", lambda: learn(self.rows, self.neighbors[:, :NEIGHBORS], count, self.sign_blind)
        )

    def links(self, x: np.ndarray | None = None) -> np.ndarray:
        """The pool rows that other rows are joined to, or by default the pool's own. The closest come first."""
        if not self.ranked:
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
        """Where other rows, and the pool's own, lie among the slow modes."""
        knee = min(round(MODES_A_CLASS * classes), MOST_MODES)
        own = self.shared(f"places {knee}", lambda: cluster_places(self.links(), knee))
        links = self.links(self.narrowed(x))
        return normalize(rank_weights(links.shape[1]) @ own[links]), own


def has_unit_rows(rows: np.ndarray) -> bool:
    return bool(np.mean(np.abs(np.linalg.norm(rows[:200], axis=1) - 1) < 1e-3) > 0.5)
