"""Kernel ridge regression as a classifier."""

from typing import Literal

import numpy as np
from pydantic import PositiveInt

from bbtf.evaluation.calibration import calibrate
from bbtf.layers import KernelHead
from bbtf.layers.kernel import KernelName, similarity
from bbtf.training import Context, Fitted, Predictor, Problem, ridge

BLOCK = 2048


class KernelRidge(Predictor):
    """Its width, ridge and probabilities are set from closed-form leave-one-out predictions."""

    calibrates = True
    kernel: Literal["auto", "radial", "rbf", "laplace", "sign-blind"] = "auto"
    """By leave-one-out error, `auto` takes `rbf` or `sign-blind` (x is like -x), and `radial` `rbf` or `laplace`."""
    centers: PositiveInt = 4000
    """Labeled rows stored in the model. With more, a sample is stored and all are fitted (Nyström's method)."""

    def fit(self, data: Problem, context: Context) -> Fitted:
        wanted, rows = ridge.targets(data.y, data.classes), ridge.search_rows(len(data.y))
        few = data.subset(rows)
        named = ridge.trial(few).kernel if self.kernel == "auto" else self.kernel
        kernels: list[KernelName] = ["rbf", "laplace"] if named == "radial" else [named]
        fit = min((ridge.tune(few.x, wanted[rows], name, few.groups) for name in kernels), key=lambda fit: fit.error)
        context.note(kernel=(kernel := fit.kernel), gamma=fit.gamma, ridge=fit.ridge)
        calibration = calibrate(fit.left_out[None], few.y, ridge.TYPICAL_SCALE)
        if len(data.y) > self.centers:
            centers = data.x[context.rng().permutation(len(data.y))[: self.centers]]
            coefficients = nystrom(data.x, wanted, centers, fit)
        else:
            whole = fit if len(rows) == len(data.y) else ridge.solve(data.x, wanted, kernel, fit.gamma, fit.ridge)
            centers, coefficients = data.x, whole.coefficients
        head = KernelHead(len(centers), data.classes, kernel=kernel, gamma=fit.gamma)
        return head.holding(data.width, calibration.weights[0] * coefficients, calibration.bias, centers)


def nystrom(x: np.ndarray, wanted: np.ndarray, centers: np.ndarray, fit: ridge.Ridge) -> np.ndarray:
    """Least squares over the functions that the centers span, in time linear in the rows."""
    among = np.asarray(similarity(centers, centers, fit.kernel, fit.gamma), np.float64)
    left, right = (
        fit.ridge * (among + 1e-4 * np.diag(among.diagonal() + 1e-6)),
        np.zeros((len(centers), wanted.shape[1])),
    )
    for start in range(0, len(x), BLOCK):
        block = np.asarray(similarity(x[start : start + BLOCK], centers, fit.kernel, fit.gamma), np.float64)
        left += block.T @ block
        right += block.T @ wanted[start : start + BLOCK]
    return np.linalg.solve(left, right)
