"""Finds labeled rows that give each other away: copies, repeated measurements, and neighbors in time.

Shuffled folds would put such rows on both sides, and score a model's memory of them.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import euclidean_distances

from bbtf.features.structure.neighbors import Index

PAIRS, FEWEST_QUERIES, AXES = 2**21, 100, 128
"""Distances are taken from a sample of the rows to all of them, and in a random projection of wide rows."""
STEP = 1.25
"""The growth in the number of close pairs from one radius to the next."""
WINDOW = 12
"""A row's neighbors in time are those within this part of all rows."""


class Distances:
    """From a sample of the labeled rows to all of them, in standardized columns. A group's rows don't see each other.

    Args:
        x: The labeled rows.
        y: Their classes.
        groups: Their groups, numbered from 0.
    """

    def __init__(self, x: np.ndarray, y: np.ndarray, groups: np.ndarray) -> None:
        rng, few = np.random.default_rng(0), x[:: 1 + x.size // (4 * PAIRS)].astype(np.float64)
        self._center, self._scale = few.mean(0), np.maximum(few.std(0), 1e-30)
        self._axes = rng.standard_normal((x.shape[1], AXES), np.float32) if x.shape[1] > 2 * AXES else None
        self.rows = np.concatenate([self._placed(block) for block in np.array_split(x, 1 + x.size // PAIRS)])
        self.y, self.queries = y, rng.permutation(len(y))[: max(FEWEST_QUERIES, PAIRS // len(y))]
        self.matrix = euclidean_distances(self.rows[self.queries], self.rows)
        self.join(groups)

    def _placed(self, x: np.ndarray) -> np.ndarray:
        scaled = np.arcsinh((x - self._center) / self._scale).astype(np.float32)
        return scaled if self._axes is None else scaled @ self._axes

    def join(self, groups: np.ndarray) -> None:
        self.groups = groups
        self.matrix[groups[self.queries, None] == groups] = np.inf

    def to(self, other: np.ndarray) -> np.ndarray:
        """From some of the other rows to the labeled ones."""
        return euclidean_distances(self._placed(other[: max(200, len(self.queries))]), self.rows)

    def predicted(self, hidden: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether each query's nearest row that isn't `hidden` has its label, and how far away that row is."""
        open_rows = np.where(hidden, np.inf, self.matrix)
        return self.y[open_rows.argmin(1)] == self.y[self.queries], open_rows.min(1)


def copies(distances: Distances, fresh: np.ndarray, gap: float, repeats: float, real: bool) -> np.ndarray | None:
    """The groups after the most evident copies or near-copies have been joined, or None if there are none.

    Among unrelated rows, the number of pairs within a radius grows steadily with it. Copies show as a range of radii
    that adds hardly any pair, `gap` times as wide as usual. If the `fresh` rows are `real` new ones, it is enough that
    they never come so near. Where they do, at least `repeats` times as often, new rows repeat old ones too.
    """
    matrix, y, first = distances.matrix, distances.y, max(8, len(distances.queries) // 30)
    radii, theirs = np.sort(matrix[np.isfinite(matrix)]), distances.to(fresh)
    if len(radii) < 32 * first or not (usual := radii[len(radii) // 2]):
        return None
    # A pool that lies elsewhere altogether is far from everything, and shows nothing.
    real = real and np.quantile(theirs, 0.1) < 1.08 * radii[len(radii) // 10]
    counts = first * STEP ** np.arange(np.log(len(radii) / 6 / first) / np.log(STEP))
    radii = np.log(np.maximum(radii[counts.astype(int)], 1e-5 * usual))
    widths, nearest, reach = np.diff(radii), matrix.min(1), theirs.min(1)
    wide = widths > gap * np.median(np.r_[widths[widths > 0], 0])
    for k in np.lexsort((-radii[1:], -widths * wide)):
        radius = np.exp(radii[k : k + 2].mean())
        share, fresh_share = np.mean(nearest < radius), np.mean(reach < radius)
        shown = real and share - fresh_share > 0.1 + 2 * (1 / len(nearest) + 1 / len(reach)) ** 0.5
        if not (wide[k] or shown) or fresh_share >= repeats * share:
            continue
        # Rows that are no more alike in their labels than the next neighbors give nothing away.
        differing = np.mean((y[distances.queries, None] != y)[close := matrix < radius])
        if differing > 0.7 * np.mean(~distances.predicted(close)[0][nearest < radius]):
            continue
        groups = _linked(distances, close, radius)
        # A few large clusters are the classes themselves.
        if groups.max() + 1 >= 2.5 * len(np.unique(y)) and np.bincount(groups).max() <= len(y) / 5:
            return groups
    return None


def _linked(distances: Distances, close: np.ndarray, radius: float) -> np.ndarray:
    """The connected parts, where a row is linked to its group and to the rows within `radius`."""
    rows, count = distances.rows, len(distances.rows)
    asked, found = np.nonzero(close)
    links = [(distances.queries[asked], found)]
    if len(distances.queries) < count:
        order = np.random.default_rng(0).permutation(count)
        for near in order[Index(rows[order], False).search(rows, 10)].T:
            within = np.flatnonzero(np.linalg.norm(rows - rows[near], axis=1) < radius)
            links.append((within, near[within]))
    first, second = distances.groups[np.concatenate(links, axis=1)]
    graph = csr_array((np.ones(len(first)), (first, second)), (distances.groups.max() + 1,) * 2)
    return connected_components(graph, directed=False)[1][distances.groups]


def neighbors_leak(distances: Distances, places: np.ndarray, pool: np.ndarray | None, least: float) -> bool:
    """Whether rows are predicted clearly worse, by the share `least`, without those near their `places` in an order.

    It is measured against the same with each class's rows shuffled, so a file that is sorted by class shows nothing.
    Nor does an order count if the pool's rows lie among the labeled ones as closely as those do among themselves.
    """
    y, rng = distances.y, np.random.default_rng(0)

    def without_neighbors(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return distances.predicted(np.abs(places[distances.queries, None] - places) <= len(y) / WINDOW)

    shuffled = np.empty_like(places)
    shuffled[np.argsort(y, kind="stable")] = places[np.lexsort((rng.random(len(y)), y))]
    (right, far), (control, near) = without_neighbors(places), without_neighbors(shuffled)
    if pool is not None and np.median(distances.to(pool).min(1)) < (np.median(near) + np.median(far)) / 2:
        return False
    return _clearly(control.astype(int) - right, least)


def labels_persist(y: np.ndarray, least: float) -> bool:
    """Whether these labels come in many runs. A model can then read a row's label off its date."""
    lag = len(y) // WINDOW
    return lag > 1 and not is_sorted(y) and _clearly((y[:-lag] == y[1 : 1 - lag]) * 1 - (y[:-lag] == y[lag:]), least)


def is_sorted(y: np.ndarray) -> bool:
    """Whether each class comes in one or two runs."""
    return bool(np.sum(y[1:] != y[:-1]) < 2 * len(np.unique(y)))


def _clearly(differences: np.ndarray, least: float) -> bool:
    """A sign test at 3.5 standard errors, and a mean of at least `least`."""
    return bool(differences.mean() >= least and differences.sum() > 3.5 * np.sqrt(np.abs(differences).sum()))
