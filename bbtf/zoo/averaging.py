"""What averaging the folds' models adds to the score of one of them."""

from dataclasses import replace

import numpy as np

from bbtf.data import Rows, TrainingData
from bbtf.evaluation.metrics import Answers, Metric
from bbtf.evaluation.out_of_fold import Choice
from bbtf.layers.decision import FLOOR
from bbtf.training import apply
from bbtf.training.problem import enough_pool
from bbtf.zoo.graph import Members, follow

SHARE, FEWEST_ROWS, MOST_ROWS = 1 / 16, 60, 1000
LABELINGS = 20_000


def spared_rows(data: TrainingData, seed: int) -> np.ndarray:
    """Pool rows that no step sees, to compare the folds' models on. None if the pool is small."""
    count = min(MOST_ROWS, int(SHARE * len(data.pool)))
    if count < FEWEST_ROWS or not enough_pool(data):
        count = 0
    return np.sort(np.random.default_rng(seed).choice(len(data.pool), count, replace=False))


def averaging_gain(members: Members, choice: Choice, folds: int, rows: Rows, metric: Metric) -> float:
    """Out-of-fold rows score single models, each short of a fold's labels, but their average is what the user gets.

    The rows have no labels, so these are drawn from the average's calibrated probabilities. Where the models agree,
    or where those probabilities are flat, as with shuffled labels, the gain is 0.
    """
    kept, done = np.flatnonzero(choice.blend.weights), {}  # type: ignore[var-annotated]
    outputs = np.array([follow(list(members.values())[k], rows, apply, done) for k in kept])
    outputs = outputs.reshape(len(kept), folds, -1, *outputs.shape[2:]).mean(2)
    choice = replace(choice, blend=replace(choice.blend, weights=choice.blend.weights[kept]))
    together, *alone = (choice.answer(np.log(p + FLOOR)) for p in (outputs.mean(1), *outputs.swapaxes(0, 1)))
    return gain_over(together, alone, metric)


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
