"""Linear classifiers, with the penalty chosen on inner folds."""

from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy.special import log_softmax

from bbtf.evaluation.calibration import calibrate
from bbtf.features.pca import principal_axes
from bbtf.layers import Head
from bbtf.training import Context, Fitted, Predictor, Problem, budget, lbfgs

C_GRID = (0.01, 0.1, 0.3, 1, 3, 10, 30, 100, 1000, 10_000)
MANY_ROWS = 5000
"""From this many rows, one held-out fold is enough to choose the penalty."""
MANY_CELLS = 2**22
"""From this many values, finding the rows' principal axes costs less than the iterations that it saves."""
CURVATURE = 0.5
"""About the mean second derivative of a row's loss by its scores."""


class Preconditioner:
    """Shrinks the weights' steps along the rows' strongest axes. Correlated features otherwise stall L-BFGS."""

    def __init__(self, x: np.ndarray) -> None:
        self.axes, self.variances = x[:0].T, np.zeros(0)
        if x.size >= MANY_CELLS:
            self.axes, self.variances = principal_axes(np.ascontiguousarray(x[:: len(x) // 4000 + 1]), 400)

    def scales(self, rows: int, c: float) -> np.ndarray:
        """For each axis, what brings the objective's curvature down to that along the weakest."""
        curvatures = CURVATURE * rows * self.variances + 1 / c
        return np.sqrt(curvatures[-1:] / curvatures).astype(np.float32)[:, None]

    def scaled(self, w: np.ndarray, scales: np.ndarray) -> np.ndarray:
        return w + self.axes @ ((scales - 1) * (self.axes.T @ w))


class Majority(Predictor):
    """Gives every row the labeled rows' class shares."""

    def fit(self, data: Problem, context: Context) -> Fitted:
        shares = np.maximum(np.bincount(data.y, minlength=data.classes), 1e-3)
        return Head(data.classes).holding(data.width, np.zeros((data.width, data.classes)), np.log(shares))


class Linear(Predictor):
    """Minimizes C × the summed loss + |w|² / 2 by L-BFGS, on centered rows of mean length 1."""

    random = False
    lengthy = True
    calibrates = True
    typical_scale: ClassVar[float] = 1.0
    c: PositiveFloat | None = None
    """The inverse penalty. By default, the one whose held-out scores calibrate best."""
    iterations: PositiveInt = 200
    """L-BFGS iterations for each fit, at most."""

    @staticmethod
    def loss(scores: np.ndarray, one_hot: np.ndarray) -> tuple[float, np.ndarray]:
        """The summed loss, and its gradient by the scores."""
        raise NotImplementedError

    def fit(self, data: Problem, context: Context) -> Fitted:
        center = data.x.mean(0, dtype=np.float64).astype(np.float32)
        x = np.empty((len(data.x), data.width + 1), np.float32)
        np.subtract(data.x, center, out=x[:, :-1])
        x[:, -1] = length = np.sqrt(np.einsum("ij,ij->i", x[:, :-1], x[:, :-1]).mean(dtype=np.float64)) or 1.0
        x /= np.float32(length)
        one_hot = np.eye(data.classes, dtype=np.float32)[data.y]
        solve, search = partial(self.solve, x, one_hot, Preconditioner(x)), context.share(0.5)
        folds = data.folds(4, context.seed)[-1 if len(x) > MANY_ROWS else 0 :]
        # A held-out row whose class its fold never saw says nothing about the penalty or the calibration.
        folds = [(train, held[np.isin(data.y[held], data.y[train])]) for train, held in folds]
        weights = [np.zeros((x.shape[1], data.classes), np.float32)] * max(len(folds), 1)
        best_c, best, start = self.c or 10.0, None, weights[0]
        for c in ([self.c] if self.c else C_GRID) if folds else []:
            weights = [solve(train, c, w, search) for (train, _), w in zip(folds, weights, strict=True)]
            scores = np.concatenate([x[held] @ w for (_, held), w in zip(folds, weights, strict=True)])
            trial = calibrate(scores[None], np.concatenate([data.y[held] for _, held in folds]), self.typical_scale)
            if best is None or trial.loss < best.loss:
                best_c, best, start = c, trial, weights[-1]
            elif c >= 9 * best_c:
                break
        context.note(c=best_c)
        final = solve(np.arange(len(x)), best_c, start, context) * (best.weights[0] if best else 1)
        kernel = final[:-1] / length
        return Head(data.classes).holding(data.width, kernel, final[-1] - center @ kernel + (best.bias if best else 0))

    def solve(
        self,
        x: np.ndarray,
        one_hot: np.ndarray,
        axes: Preconditioner,
        rows: np.ndarray,
        c: float,
        start: np.ndarray,
        context: Context,
    ) -> np.ndarray:
        penalty = np.r_[np.ones(x.shape[1] - 1), 0.01].astype(np.float32)[:, None] / np.float32(c)  # hardly on the bias
        scales = axes.scales(len(rows), c)

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            w = axes.scaled(point, scales)
            gradient = np.zeros_like(one_hot)  # the other rows are masked, since a copy of `x` may not fit in memory
            loss, gradient[rows] = self.loss((x @ w)[rows], one_hot[rows])
            return loss + float(np.sum(penalty * w * w)) / 2, axes.scaled((gradient.T @ x).T + penalty * w, scales)

        iterations = budget.rounds(context, self.iterations)
        found = lbfgs.minimize(objective, axes.scaled(start, 1 / scales), iterations, tolerance=1e-5)
        return axes.scaled(found, scales)


class Logistic(Linear):
    """Multinomial logistic regression."""

    @staticmethod
    def loss(scores: np.ndarray, one_hot: np.ndarray) -> tuple[float, np.ndarray]:
        log_p = log_softmax(scores, axis=1)
        return -float(np.sum(log_p * one_hot, dtype=np.float64)), np.exp(log_p) - one_hot


class LinearSvm(Linear):
    """One L2-SVM for each class against the rest. Held-out margins are calibrated into probabilities."""

    typical_scale = 3.0

    @staticmethod
    def loss(scores: np.ndarray, one_hot: np.ndarray) -> tuple[float, np.ndarray]:
        signs = 2 * one_hot - 1
        slack = np.maximum(1 - signs * scores, 0)
        return float(np.sum(slack**2, dtype=np.float64)), -2 * signs * slack
