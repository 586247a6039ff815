"""Chooses a blend and a decision rule from out-of-fold predictions, and scores that choice without flattering it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bbtf.evaluation.calibration import Calibration, blend, decision_weights, price
from bbtf.evaluation.folds import Fold
from bbtf.evaluation.metrics import Answers, Metric, class_shares

MOST_ROWS = 5000
"""Enough to choose a few weights from."""
EVIDENCE = 2.0
"""Nats of held-out likelihood by which the other candidates must beat the plain ones."""


@dataclass(frozen=True)
class Choice:
    blend: Calibration
    class_weights: np.ndarray

    def answer(self, log_p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probabilities = self.blend(log_p)
        return (probabilities * self.class_weights).argmax(1), probabilities

    def sharpened(self, power: float) -> "Choice":
        """The same answers, with the probabilities raised to this power."""
        blend = replace(self.blend, weights=power * self.blend.weights, bias=power * self.blend.bias)
        return Choice(blend, self.class_weights**power)


@dataclass(frozen=True)
class OutOfFold:
    """The held-out rows of all folds in turn."""

    rows: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None
    fold: np.ndarray
    learnable: np.ndarray
    """False where the fold had no other row of the class. Such a row is scored, but says nothing about a blend."""
    shares: np.ndarray
    """Of the classes among all labeled rows. Time-ordered folds may never have trained on a class that came late."""
    mixed: bool = True
    """Whether the plain candidates may join the others in a blend, and not just stand in for them."""
    wary: bool = False
    """Whether the others must show their gain even on few rows, as when the pool is unlike the labeled rows."""

    @classmethod
    def of(cls, folds: list[Fold], y: np.ndarray, groups: np.ndarray | None) -> "OutOfFold":
        rows = np.concatenate([held for _, held in folds])
        fold = np.repeat(np.arange(len(folds)), [len(held) for _, held in folds])
        learnable = np.concatenate([np.isin(y[held], y[train]) for train, held in folds])
        return cls(rows, y[rows], None if groups is None else groups[rows], fold, learnable, class_shares(y))

    def choose(self, log_p: np.ndarray, metric: Metric, plain: int = 0, among: np.ndarray | bool = True) -> Choice:
        """From `log_p`: candidates by rows by classes. The first `plain` stand alone unless the rest help."""
        used = np.flatnonzero(self.learnable & among)
        used = used[:: 1 + len(used) // MOST_ROWS]
        first = 0 if self.mixed else plain
        blended = partial(blend, y=self.y[used], by_accuracy=metric.name == "accuracy")
        found = blended(log_p[first:, used])
        found = replace(found, weights=np.r_[np.zeros(first), found.weights])
        if plain:
            modest = blended(log_p[:plain, used])
            if modest.loss < found.loss + EVIDENCE + max(price(len(used)), 0 if self.wary else -np.inf):
                found = replace(modest, weights=np.r_[modest.weights, np.zeros(len(log_p) - plain)])
        return Choice(found, decision_weights(found(log_p[:, used]), metric, self.shares, self.y[used]))

    def answers(self, log_p: np.ndarray, metric: Metric, plain: int = 0) -> Answers:
        """Each fold's rows are answered by the choice made on the other folds."""
        parts = [
            self.choose(log_p, metric, plain, self.fold != k).answer(log_p[:, self.fold == k])
            for k in np.unique(self.fold)
        ]
        predicted, probabilities = (np.concatenate(column) for column in zip(*parts, strict=True))
        return Answers(self.y, predicted, probabilities, self.groups)
