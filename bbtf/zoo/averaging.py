"""What averaging the folds' models adds to the score of one of them, and does to its calibration."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from bbtf.data import Rows, TrainingData
from bbtf.evaluation.metrics import Answers, Metric
from bbtf.evaluation.out_of_fold import Choice
from bbtf.layers.decision import FLOOR
from bbtf.training import apply
from bbtf.training.problem import enough_pool
from bbtf.zoo.graph import Members, follow

SHARE, FEWEST_ROWS, MOST_ROWS = 1 / 16, 60, 1000
LABELINGS = 20_000
POWERS = np.linspace(1, 1.5, 51).tolist()


@dataclass(frozen=True)
class Averaged:
    choice: Choice
    """Calibrated for the average."""
    gain: float = 0


def spared_rows(data: TrainingData, seed: int) -> np.ndarray:
    """Pool rows that no step sees, to compare the folds' models on. None if the pool is small."""
    count = min(MOST_ROWS, int(SHARE * len(data.pool)))
    if count < FEWEST_ROWS or not enough_pool(data):
        count = 0
    return np.sort(np.random.default_rng(seed).choice(len(data.pool), count, replace=False))


def averaged(members: Members, choice: Choice, folds: int, rows: Rows, metric: Metric) -> Averaged:
    """Out-of-fold rows score single models, each short of a fold's labels, but their average is what the user gets.

    The rows have no labels, so these are drawn from the average's calibrated probabilities. Where the models agree,
    or where those probabilities are flat, as with shuffled labels, the gain is 0.
    """
    kept, done = np.flatnonzero(choice.blend.weights), {}  # type: ignore[var-annotated]
    outputs = np.array([follow(list(members.values())[k], rows, apply, done) for k in kept])
    outputs = outputs.reshape(len(kept), folds, -1, *outputs.shape[2:]).mean(2)
    used = replace(choice, blend=replace(choice.blend, weights=choice.blend.weights[kept]))
    mean, *each = (np.log(p + FLOOR) for p in (outputs.mean(1), *outputs.swapaxes(0, 1)))
    alone = list(map(used.answer, each))
    power = sharpening(used.blend(mean), np.array([p for _, p in alone]))
    return Averaged(choice.sharpened(power), gain_over(used.sharpened(power).answer(mean), alone, metric))


def sharpening(together: np.ndarray, alone: np.ndarray) -> float:
    """The power that calibrates the average of calibrated models, which is right more often than they but less sure.

    By the average's probabilities to this power, each model's answer is as likely as that model says.
    """
    chosen, log_p = alone.argmax(2), np.log(together + 1e-30)

    def excess(power: float) -> float:
        return softmax(power * log_p, axis=1)[np.arange(len(log_p)), chosen].mean() - alone.max(2).mean()

    return min(POWERS, key=lambda power: abs(excess(power)))


def gain_over(
    together: tuple[np.ndarray, np.ndarray], alone: list[tuple[np.ndarray, np.ndarray]], metric: Metric
) -> float:
    """Each model is its classes and its probabilities for the same rows."""
    copies = LABELINGS // len(together[0]) + 1
    row, quantile = np.divmod(np.arange(copies * len(together[0])), copies)
    quantile = (quantile + np.random.default_rng(0).random(len(together[0]))[row]) / copies
    y = np.sum(together[1].cumsum(1)[row, :-1] < quantile[:, None], axis=1)
    best, *others = (metric(Answers(y, chosen[row], p[row])) for chosen, p in (together, *alone))
    return float(np.nan_to_num(max(best - np.mean(others), 0)))
