"""What held-out answers say beyond one score."""

from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from bbtf.evaluation.metrics import Answers, auc

BINS = 10
SUSPECTS = 15


def reliability(answers: Answers) -> dict[str, Any]:
    """Confidence against accuracy, in bins of equal width, and their mean gap: the expected calibration error."""
    confidence, right = answers.probabilities.max(1), answers.probabilities.argmax(1) == answers.y
    place = np.minimum((confidence * BINS).astype(int), BINS - 1)
    bins = [
        {"rows": int(np.sum(inside)), "confidence": confidence[inside].mean(), "accuracy": right[inside].mean()}
        for inside in (place == k for k in np.unique(place))
    ]
    return {"bins": bins, "error": sum(b["rows"] * abs(b["confidence"] - b["accuracy"]) for b in bins) / len(place)}


def suspects(answers: Answers) -> np.ndarray:
    """The rows whose own label looks least likely, among those given another, worst first."""
    own = answers.probabilities[np.arange(len(answers.y)), answers.y]
    order = np.argsort(own, kind="stable")
    return order[((answers.predicted != answers.y) & (own < 0.25))[order]][:SUSPECTS]


def shift(labeled: np.ndarray, pool: np.ndarray, seed: int) -> dict[str, Any]:
    """How well a forest tells labeled rows from pool rows, as an out-of-bag AUC. Rows of one source give 0.5."""
    count = min(len(labeled), len(pool))
    x, side = np.concatenate([labeled[:count], pool[:count]]).reshape(2 * count, -1), np.repeat([0, 1], count)
    forest = ExtraTreesClassifier(40, min_samples_leaf=3, bootstrap=True, oob_score=True, random_state=seed % 2**32)
    area = auc(side, forest.fit(x, side).oob_decision_function_)
    return {"auc": area, "unlike": bool(area > max(0.65, 0.5 + 3 * (6 * count) ** -0.5))}


def starved(expected: np.ndarray, found: np.ndarray) -> np.ndarray:
    """The classes that get under a tenth of the pool rows that their share elsewhere would lead one to expect."""
    due = expected / expected.sum() * found.sum()
    return np.flatnonzero((expected >= 5) & (due >= 20) & (found < due / 10))
