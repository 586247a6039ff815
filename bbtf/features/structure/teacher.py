"""First guesses at the pool's labels: kernel ridge regression, with the help of the pool's graph where it has any."""

import numpy as np

from bbtf.evaluation.calibration import calibrate
from bbtf.features.structure.graph import Graph
from bbtf.layers.kernel import KernelName, similarity
from bbtf.training import Context, Problem, ridge

BLOCK = 4096
GRAPH_SHARE = 0.5
"""The length of a row's place in the graph, beside the row itself at length 1."""


def guesses(fit: ridge.Ridge, x: np.ndarray, y: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Probabilities for the pool from a model of the rows `x`, calibrated on its leave-one-out scores."""
    scores = [
        np.asarray(similarity(pool[start : start + BLOCK], x, fit.kernel, fit.gamma)) @ fit.coefficients
        for start in range(0, len(pool), BLOCK)
    ]
    return calibrate(fit.left_out[None], y, ridge.TYPICAL_SCALE)(np.concatenate(scores)[None]).astype(np.float32)


class Teacher:
    """Compares a kernel on the rows, on their places in the graph, and on both."""

    def __init__(self, data: Problem, kernel: KernelName, rows: int, context: Context) -> None:
        self.data, self.kernel, self.rows = data, kernel, rows
        self.wanted, self.places = ridge.targets(data.y, data.classes), None
        if kernel == "rbf" and len(data.pool) > len(data.y):
            self.places = Graph.of(data.pool, rows, False, context).places(data.x, data.classes, context)

    def views(self, x: np.ndarray, side: int) -> list[np.ndarray]:
        """Of the labeled rows (side 0) or of the pool's (side 1)."""
        return [x] if self.places is None else [x, np.hstack([x, GRAPH_SHARE * self.places[side]]), self.places[side]]

    def errors(self, data: Problem) -> list[float]:
        """`data` has the teacher's rows, after any further steps."""
        views = self.views(data.x / length(data.x), 0)
        return [ridge.quick(x, self.wanted, self.kernel, data.groups).error for x in views]

    def guesses(self, data: Problem) -> np.ndarray:
        best, scale = int(np.argmin(self.errors(data))), length(data.x)
        x, pool = (self.views(rows / scale, k)[best] for k, rows in enumerate((data.x, data.pool.sample(self.rows))))
        return guesses(ridge.tune(x, self.wanted, self.kernel, data.groups), x, data.y, pool)


def length(x: np.ndarray) -> np.float32:
    return np.float32(np.sqrt(x.var(0).sum()) or 1)
