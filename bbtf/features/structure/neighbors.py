"""Nearest neighbors among the pool's rows."""

import numpy as np
import tensorflow as tf

ROWS_PER_CENTER, CELLS_PER_ROW, MAX_MEMBERS = 600, 6, 16_000
BLOCK = 1024
NEIGHBOR = 5


def nearest(queries: np.ndarray, rows: np.ndarray, count: int, sign_blind: bool) -> np.ndarray:
    """For each query, the indices of its nearest rows, nearest first. With `sign_blind`, x is as near as -x."""
    half_squares, found = np.einsum("ij,ij->i", rows, rows) / 2, [np.zeros((0, count), np.int32)]
    for start in range(0, len(queries), BLOCK):
        closeness = queries[start : start + BLOCK] @ rows.T
        if sign_blind:
            np.abs(closeness, out=closeness)
        closeness -= half_squares
        found.append(tf.math.top_k(closeness, count).indices.numpy())
    return np.concatenate(found)


class Index:
    """Nearly exact search in less than quadratic time, for rows in random order.

    The first rows are the centers of cells. Each row is filed in several cells, and a query looks in its own.
    """

    def __init__(self, rows: np.ndarray, sign_blind: bool) -> None:
        self.rows, self.sign_blind = rows, sign_blind
        cells = len(rows) // ROWS_PER_CENTER if len(rows) > 2 * CELLS_PER_ROW * ROWS_PER_CENTER else 1
        self.centers = np.unique(rows[:cells], axis=0)
        row_cells = nearest(rows, self.centers, min(CELLS_PER_ROW, len(self.centers)), sign_blind)
        self.members = [np.flatnonzero((row_cells == cell).any(1))[:MAX_MEMBERS] for cell in range(len(self.centers))]

    def search(self, queries: np.ndarray, count: int) -> np.ndarray:
        found, cells = np.empty((len(queries), count), np.int32), nearest(queries, self.centers, 1, self.sign_blind)
        for cell in np.unique(cells):
            in_cell, members = cells[:, 0] == cell, self.members[cell]
            if len(members) < count:
                members = np.arange(len(self.rows))
            found[in_cell] = members[nearest(queries[in_cell], self.rows[members], count, self.sign_blind)]
        return found


def neighbor_distance(pool: np.ndarray, sign_blind: bool) -> float:
    """The mean distance from a row to its fifth neighbor."""
    rows, others = pool[:300], pool[:20_000]
    fifth = others[nearest(rows, others, min(NEIGHBOR + 1, len(others)), sign_blind)[:, -1]]
    return float(np.linalg.norm(rows - (sign_aligned(fifth, rows) if sign_blind else fifth), axis=1).mean())


def sign_aligned(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Each row or its negative, whichever is nearer to the other."""
    return np.where(np.sum(rows * others, axis=1, keepdims=True) < 0, -rows, rows)
