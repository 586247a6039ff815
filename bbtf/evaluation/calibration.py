"""Turns held-out scores into calibrated probabilities, and probabilities into decisions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from bbtf.evaluation.metrics import Metric, mcc

BIAS_PRECISION, BLEND_BIAS_PRECISION = 4.0, 30.0
"""Of Gaussian priors. The models in a blend have already learned the class shares, so its bias stays small."""
SUM_PRECISION, SPREAD_PRECISION = 1.0, 20.0
"""Of the weights' sum, and of their differences from their first shares. A few rows can't fit weights freely."""
TRUST = 0.1
"""A model's first share falls by this factor of its summed held-out loss, in the exponent."""
LEAST_PART = 0.05
"""A model with less of a blend isn't worth running."""
CLEARLY = 3.0
"""Standard errors by which a model must trail the best to be left out of a blend from few rows."""


@dataclass(frozen=True)
class Calibration:
    """softmax(sum of weight × scores + bias). For log-probabilities, the weights blend and set the temperature."""

    weights: np.ndarray
    bias: np.ndarray
    loss: float

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return softmax(np.tensordot(self.weights, scores, 1) + self.bias, axis=1)


def calibrate(
    scores: np.ndarray, y: np.ndarray, typical: Any = 1.0, blended: bool = False, shares: np.ndarray | None = None
) -> Calibration:
    """Fits `scores` (models by rows by classes) to `y`. With few rows, a weight stays near `typical` × its share."""
    models, _, classes = scores.shape
    start = np.r_[np.full(models, 1 / models) if shares is None else shares, np.zeros(classes)]
    spread, bias_precision = (SPREAD_PRECISION, BLEND_BIAS_PRECISION) if blended else (1.0, BIAS_PRECISION)
    precision = block_diag(SUM_PRECISION + spread * (np.eye(models) - 1 / models), bias_precision * np.eye(classes))
    scaled, rows = np.reshape(typical, (-1, 1, 1)) * scores.astype(np.float64), np.arange(len(y))

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        log_p = log_softmax(np.tensordot(values[:models], scaled, 1) + values[models:], axis=1)
        error = np.exp(log_p)
        error[rows, y] -= 1
        pull = precision @ (values - start)
        return pull @ (values - start) / 2 - log_p[rows, y].sum(), pull + np.r_[
            np.tensordot(scaled, error), error.sum(0)
        ]

    # A weight of 0 would erase the ranking, which is still the best guess when the held-out rows show no signal.
    bounds = [(0.01, None)] * models + [(None, None)] * classes
    found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6})
    return Calibration(typical * found.x[:models], found.x[models:], float(found.fun))


def price(rows: int) -> float:
    """Nats of held-out likelihood that a model must add to stay in a blend. From few rows, it may even seem to harm."""
    return min(0.005 * rows - 4, 0.002 * rows)


def contenders(scores: np.ndarray, y: np.ndarray) -> list[int]:
    """The models that aren't clearly right less often than the best, by McNemar's test."""
    right = scores.argmax(2) == y
    gaps = right[right.sum(1).argmax()].astype(int) - right
    return np.flatnonzero(gaps.sum(1) <= CLEARLY * np.sqrt(np.abs(gaps).sum(1))).tolist()


def blend(scores: np.ndarray, y: np.ndarray, among: np.ndarray | None = None, by_accuracy: bool = True) -> Calibration:
    """Like `calibrate`, but a model that adds too little gets the weight 0, so that it needn't be run."""
    kept = list(range(len(scores))) if among is None else np.flatnonzero(among).tolist()
    if by_accuracy and price(len(y)) < 0:
        kept = [kept[k] for k in contenders(scores[kept], y)]
    alone = {k: calibrate(scores[[k]], y, blended=True) for k in kept}

    def joined(models: list[int]) -> Calibration:
        scales, losses = np.array([(alone[k].weights[0], alone[k].loss) for k in models]).T
        return calibrate(scores[models], y, scales, True, softmax(-TRUST * losses))

    best = joined(kept)
    while len(kept) > 1:
        parts = best.weights / [alone[k].weights[0] for k in kept]
        if price(len(y)) < 0 and parts.min() > LEAST_PART:
            break
        trial = joined(rest := [k for k in kept if k != kept[parts.argmin()]])
        if parts.min() > LEAST_PART and trial.loss > best.loss + price(len(y)):
            break
        kept, best = rest, trial
    weights = np.zeros(len(scores))
    weights[kept] = best.weights
    return Calibration(weights, best.bias, best.loss)


def decision_weights(probabilities: np.ndarray, metric: Metric, shares: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A weight for each class, such that the arg-max of weight × probability scores best. `shares` are the classes'.

    The MCC is the one expected under the calibrated out-of-fold probabilities. With a few dozen rare rows, the
    MCC counted from their labels is too jagged to pick a threshold from. But one temperature often leaves the rare
    class too sure at the top and too shy near the threshold, so for two classes the labels `y` set an exponent for
    each class first (beta calibration).
    """
    if metric.name in ("accuracy", "map"):
        return np.ones_like(shares)
    if metric.name != "mcc" or not len(probabilities):
        return 1 / shares
    truth = probabilities
    if len(y) and len(shares) == 2:
        each = np.log(probabilities + 1e-5) * np.eye(2)[:, None]
        truth = calibrate(each, y, typical=2)(each)

    def expected(weights: np.ndarray) -> float:
        return mcc(truth.T @ np.eye(len(shares))[(probabilities * weights).argmax(1)])

    return max((shares**-power for power in np.linspace(0, 1.2, 49)), key=expected)
