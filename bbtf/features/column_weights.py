"""Recursive feature machines (Radhakrishnan, Beaglehole, Pandit and Belkin 2024), with a weight for each column."""

import numpy as np
from pydantic import PositiveInt

from bbtf import layers
from bbtf.layers.kernel import similarity
from bbtf.training import Context, FeatureLearner, Fitted, Problem, ridge


def squared_slopes(x: np.ndarray, fit: ridge.Ridge) -> np.ndarray:
    """For each column, the mean squared slope of a Laplace kernel model's scores at its own rows, up to a factor."""
    similar = np.array(similarity(x, x, "laplace", fit.gamma))
    pull = similar / -np.log(similar + 1e-30)
    slopes = ((pull * scores) @ x - (pull @ scores)[:, None] * x for scores in fit.coefficients.T)
    return np.sum([np.mean(slope**2, axis=0) for slope in slopes], axis=0)


class ColumnWeights(FeatureLearner):
    """Stretches the columns that a kernel model's answers depend on, and shrinks the others. Scale them first."""

    uses_labels = True
    random = False
    rounds: PositiveInt = 3
    """Of fitting and reweighting. The round with the least leave-one-out error is kept."""

    def fit(self, data: Problem, context: Context) -> Fitted:
        few = data.subset(ridge.search_rows(len(data.y)))
        wanted, weights, trials = ridge.targets(few.y, few.classes), np.ones(data.width, np.float32), []
        for _ in range(self.rounds + 1):
            fit = ridge.quick(few.x * weights, wanted, "laplace", few.groups)
            trials.append((fit.error, weights))
            if len(trials) <= self.rounds:
                weights = weights * np.sqrt(squared_slopes(few.x * weights, fit) + 1e-30)
                weights /= weights.max()
        best = min(trials, key=lambda trial: trial[0])[1]
        return layers.Rescale().holding(data.width, np.zeros(data.width), best)
