"""Chooses a blend and a decision rule from out-of-fold predictions, and scores that choice without flattering it."""

from dataclasses import dataclass, replace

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
    """A `blend` of the candidates, and the `class_weights` whose product with its probabilities picks a class."""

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
    """The held-out rows of all folds in turn, and the rule for choosing among candidates on them.

    Args:
        rows: Their places among the labeled rows.
        y: Their classes.
        groups: Their groups.
        fold: Their folds.
        learnable: False where the fold had no other row of the class. Such a row is scored, but chooses nothing.
        shares: Of the classes among all labeled rows. Folds in time order may never have seen a class that came late.
        among: Which candidates may be blended. By default all.
        fallback: Candidates whose own blend is taken unless the others beat it.
        doubt: On few rows the others get the benefit of the doubt, and this many nats more. With None they get none.
    """

    rows: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None
    fold: np.ndarray
    learnable: np.ndarray
    shares: np.ndarray
    among: np.ndarray | None = None
    fallback: np.ndarray | None = None
    doubt: float | None = 0

    @classmethod
    def of(cls, folds: list[Fold], y: np.ndarray, groups: np.ndarray | None) -> "OutOfFold":
        rows = np.concatenate([held for _, held in folds])
        fold = np.repeat(np.arange(len(folds)), [len(held) for _, held in folds])
        learnable = np.concatenate([np.isin(y[held], y[train]) for train, held in folds])
        return cls(rows, y[rows], None if groups is None else groups[rows], fold, learnable, class_shares(y))

    def choose(self, log_p: np.ndarray, metric: Metric, rows: np.ndarray | bool = True) -> Choice:
        """From `log_p`, which is candidates by rows by classes, on all rows or on some."""
        used = np.flatnonzero(self.learnable & rows)
        used = used[:: 1 + len(used) // MOST_ROWS]
        scores, y, by_accuracy = log_p[:, used], self.y[used], metric.name == "accuracy"
        found = blend(scores, y, self.among, by_accuracy)
        if self.fallback is not None:
            plain = blend(scores, y, self.fallback, by_accuracy)
            needed = max(price(len(y)), 0) if self.doubt is None else price(len(y)) - self.doubt
            if plain.loss < found.loss + EVIDENCE + needed:
                found = plain
        return Choice(found, decision_weights(found(scores), metric, self.shares, y))

    def answers(self, log_p: np.ndarray, metric: Metric) -> Answers:
        """Each fold's rows are answered by the choice made on the other folds."""
        parts = [
            self.choose(log_p, metric, self.fold != k).answer(log_p[:, self.fold == k]) for k in np.unique(self.fold)
        ]
        predicted, probabilities = (np.concatenate(column) for column in zip(*parts, strict=True))
        return Answers(self.y, predicted, probabilities, self.groups)

    def alone(self, log_p: np.ndarray, metric: Metric) -> Answers:
        """One candidate's answers. Only a metric with a threshold needs it to be calibrated first."""
        if metric.name in ("accuracy", "map"):
            return Answers(self.y, log_p.argmax(1), np.exp(log_p), self.groups)
        return replace(self, among=None, fallback=None).answers(log_p[None], metric)
