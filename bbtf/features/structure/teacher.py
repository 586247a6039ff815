"""First guesses at the pool's labels: kernel ridge regression, with the help of the pool's graph where it has any."""

import numpy as np

from bbtf.evaluation.calibration import calibrate
from bbtf.features.structure.graph import Graph
from bbtf.layers.kernel import KernelName, similarity
from bbtf.training import Context, Problem, ridge

BLOCK = 1024
GRAPH_SHARE = 0.5
"""The length of a row's place in the graph, beside the row itself at length 1."""


def predict(fit: ridge.Ridge, x: np.ndarray, y: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Probabilities for the pool from a model of the rows `x`, calibrated on its leave-one-out scores."""
    scores = [
        np.asarray(similarity(pool[start : start + BLOCK], x, fit.kernel, fit.gamma)) @ fit.coefficients
        for start in range(0, len(pool), BLOCK)
    ]
    return calibrate(fit.left_out[None], y, ridge.TYPICAL_SCALE)(np.concatenate(scores)[None]).astype(np.float32)


class Teacher:
    """Kernel ridge regression on the best of three views: the rows, their spectral embedding (`places`), or both."""

    def __init__(self, data: Problem, kernel: KernelName, rows: int, context: Context) -> None:
        self.kernel, self.rows, self.targets = kernel, rows, ridge.targets(data.y, data.classes)
        self.sample = ridge.search_rows(len(data.y))
        self.groups = data.subset(self.sample).groups
        self.views, self.places, self.pool_places = ["rows"], data.x, data.x
        if kernel == "rbf" and len(data.pool) > len(data.y):
            self.views += ["both", "places"]
            self.places, self.pool_places = Graph.of(data.pool, rows, False, context).places(data.x, data.classes)

    def errors(self, data: Problem) -> list[float]:
        """Each view's leave-one-out error. `data` has the teacher's rows, after any further steps."""
        x, places, targets = (rows[self.sample] for rows in (data.x / length(data.x), self.places, self.targets))
        return [ridge.quick(_inputs(view, x, places), targets, self.kernel, self.groups).error for view in self.views]

    def guesses(self, data: Problem) -> np.ndarray:
        """The best view's probabilities for the pool."""
        view, scale = self.views[np.argmin(self.errors(data))], length(data.x)
        x = _inputs(view, data.x / scale, self.places)
        pool = _inputs(view, data.pool.sample(self.rows) / scale, self.pool_places)
        fit = ridge.tune(x[self.sample], self.targets[self.sample], self.kernel, self.groups)
        if len(self.sample) < len(x):
            fit = ridge.solve(x, self.targets, self.kernel, fit.gamma, fit.ridge, data.groups)
        return predict(fit, x, data.y, pool)


def _inputs(view: str, x: np.ndarray, places: np.ndarray) -> np.ndarray:
    if view == "both":
        return np.hstack([x, GRAPH_SHARE * places])
    return x if view == "rows" else places


def length(x: np.ndarray) -> np.float32:
    """The rows' root mean square distance from their mean, or 1 if they are all the same."""
    return np.float32(np.sqrt(x.var(0).sum()) or 1)
