"""A Gaussian for each class, fitted by EM to the labeled rows and the pool together (as in Nigam et al. 2000)."""

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from scipy.special import softmax

from bbtf import layers
from bbtf.evaluation.calibration import calibrate
from bbtf.features.structure.teacher import predict
from bbtf.layers.gaussians import log_posteriors
from bbtf.training import Context, Fitted, Predictor, Problem, budget, ridge

FIRST_SHARED, FIRST_RIDGE = 0.7, 0.2
"""The labeled rows alone are too few for a covariance each, so the first Gaussians are mostly alike, and wide."""


class GaussianClasses(Predictor):
    """Quadratic discriminant analysis that learns from the pool too. Put it after `pca`, on a few dozen axes."""

    random = False
    lengthy = True
    calibrates = True
    rounds: NonNegativeInt = 8
    """Of EM."""
    rows: PositiveInt = 3000
    """The sample of the pool, and of the labeled rows."""
    ridge: PositiveFloat = 0.03
    """Added to each variance, as a share of the columns' mean variance."""

    def fit(self, data: Problem, context: Context) -> Fitted:
        few, pool = (
            data.subset(np.random.default_rng(0).permutation(len(data.y))[: self.rows]),
            data.pool.sample(self.rows),
        )
        rows, known = np.concatenate([few.x, pool]), np.eye(data.classes, dtype=np.float32)[few.y]
        unit = rows.var(0).mean() or 1
        fitted = gaussians(few.x, known, FIRST_SHARED, max(self.ridge, FIRST_RIDGE) * unit)
        for _ in budget.rounds(context, self.rounds):
            memberships = np.concatenate([known, np.exp(log_posteriors(pool, *fitted))])
            fitted = gaussians(rows, memberships, 0, self.ridge * unit)
        scale = calibrate(np.asarray(log_posteriors(few.x, *fitted))[None], few.y, typical=0.5)
        head = layers.Head(data.classes).holding(data.classes, scale.weights[0] * np.eye(data.classes), scale.bias)
        return layers.Gaussians(data.classes).holding(data.width, *fitted), head


def moments(x: np.ndarray, memberships: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The classes' sizes and means, and the covariance within them. `squares` is the weighted sum of outer products."""
    sizes = memberships.sum(0, dtype=np.float64) + 1e-6
    means = memberships.T @ x / sizes[:, None]
    return sizes, means, (squares - (means.T * sizes) @ means) / sizes.sum()


def gaussians(x: np.ndarray, memberships: np.ndarray, shared: float, ridge: float) -> list[np.ndarray]:
    """The weights of a `Gaussians` layer. A covariance is `shared` by this share, and more so in a small class."""
    (sizes, means, within), width = moments(x, memberships, x.T.astype(np.float64) @ x), x.shape[1]
    spreads = []
    for size, mean, column in zip(sizes, means.astype(np.float32), memberships.T, strict=True):
        gaps = x[column > 0.01] - mean
        own = ((gaps.T * column[column > 0.01]) @ gaps + width * within) / (size + width)
        spreads.append((1 - shared) * own + shared * within + ridge * np.eye(width))
    whitening = np.linalg.inv(np.linalg.cholesky(np.array(spreads))).transpose(0, 2, 1)
    offsets = np.log(sizes) + np.log(whitening.diagonal(axis1=1, axis2=2)).sum(1)
    return [
        np.asarray(part, np.float32)
        for part in (np.hstack(list(whitening)), (means[:, None] @ whitening).ravel(), offsets)
    ]


class Discriminant(Predictor):
    """Linear discriminant analysis on the pool's guessed classes, which it then guesses again. For embeddings.

    The first guesses are a kernel model's. No class is pulled toward its share of the labeled rows.
    """

    random = False
    lengthy = True
    rounds: PositiveInt = 8
    """Of fitting and guessing."""
    rows: PositiveInt = 10_000
    """The sample of the pool."""
    label_weight: PositiveFloat = 30
    """The pool rows that a labeled row counts for, which keeps a small class from drifting to another's cluster."""
    ridge: PositiveFloat = 0.4
    """Added to each variance, as a share of their mean."""

    def fit(self, data: Problem, context: Context) -> Fitted:
        few, pool = data.subset(ridge.search_rows(len(data.y))), data.pool.sample(self.rows)
        teacher = ridge.quick(few.x, ridge.targets(few.y, few.classes), "rbf", few.groups)
        guessed, known = (
            predict(teacher, few.x, few.y, pool),
            self.label_weight * np.eye(data.classes, dtype="f4")[data.y],
        )
        rows = np.concatenate([data.x, pool])
        squares = data.pool.once(("squares", self.rows), lambda: pool.T @ pool) + self.label_weight * data.x.T @ data.x
        for _ in budget.rounds(context, self.rounds):
            sizes, means, within = moments(rows, np.concatenate([known, guessed]), squares)
            kernel = np.linalg.solve(
                within + (self.ridge * within.trace() / data.width + 1e-9) * np.eye(data.width), means.T
            )
            bias = (
                np.log(sizes) - np.sum(means * kernel.T, axis=1) / 2 - 1e3 * ~np.isin(np.arange(data.classes), data.y)
            )
            guessed = softmax(pool @ np.float32(kernel) + np.float32(bias), axis=1)
        # A discriminant takes its axes for independent evidence, and is far too sure.
        return layers.Head(data.classes).holding(data.width, kernel / 4, bias / 4)
