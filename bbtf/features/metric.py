"""Stretches the directions in which the classes differ."""

from typing import Literal

import numpy as np
from pydantic import Field

from bbtf import layers
from bbtf.features.structure.graph import GRAPH_ROWS, has_unit_rows
from bbtf.features.structure.teacher import Teacher, predict
from bbtf.layers.kernel import KernelName
from bbtf.training import Chain, Context, FeatureLearner, Fitted, Problem, apply, ridge

ROWS, ROUNDS = 6000, 3
POWER, SHRINKAGE, SPREADS = 0.4, 0.3, 0.2
CLUSTERED = 0.75
"""If the pool's graph brings the error down to this share, the classes are its clusters, and stretching blurs them."""


def class_metric(x: np.ndarray, probabilities: np.ndarray, sign_blind: bool) -> np.ndarray:
    """A root of the mean outer product of the slopes of each class's quadratic discriminant.

    Those are taken to first order in how the class's mean and covariance differ from those of all rows.
    """
    x, width = x if sign_blind else x - x.mean(0), x.shape[1]
    spread = x.T @ x / len(x)
    inverse = np.linalg.inv(spread + (SHRINKAGE * np.trace(spread) / width + 1e-20) * np.eye(width))
    outer = np.zeros((width, width))
    for column in probabilities.T[probabilities.sum(0) > 1e-3]:
        rows = np.flatnonzero(column > 0.01 * column.max())
        weights = column[rows] / column[rows].sum()
        bend, shift = inverse @ ((x[rows].T * weights) @ x[rows] - spread) @ inverse, inverse @ (weights @ x[rows])
        outer += column.mean() * (SPREADS * bend @ spread @ bend + (0 if sign_blind else np.outer(shift, shift)))
    values, axes = np.linalg.eigh(outer)
    return ((axes * (np.maximum(values, 0) / (values.max() + 1e-30) + 1e-4) ** POWER) @ axes.T).astype(np.float32)


class LearnedMetric(FeatureLearner):
    """Stretches the directions in which the classes differ, in their means or their spreads.

    A kernel model labels the pool, so that thousands of rows show those directions, and the two take turns. Rows of
    length 1 are scaled to it again. Leave-one-out scores after this step are too good, since it has seen every label.
    """

    uses_labels = True
    random = False
    when: Literal["always", "helpful"] = "helpful"
    """`helpful` skips the step where the clusters of the pool's neighbor graph already separate the classes."""
    graph_rows: int = Field(GRAPH_ROWS, ge=2)
    """Pool rows in that graph, at most."""

    def fit(self, data: Problem, context: Context) -> Fitted:
        few = data.subset(ridge.search_rows(len(data.y)))
        kernel = ridge.trial(few).kernel
        if self.when == "helpful":
            errors = Teacher(few, kernel, self.graph_rows, context).errors(few)
            context.note(used=(used := min(errors) >= CLUSTERED * errors[0]))
            if not used:
                return ()
        return learn(data, few, kernel)


def learn(data: Problem, few: Problem, kernel: KernelName) -> Chain:
    known = np.random.default_rng(0).permutation(len(data.y))[:ROWS]
    pool, wanted = data.pool.sample(ROWS), ridge.targets(few.y, few.classes)
    rows, one_hot = np.concatenate([data.x[known], pool]), np.eye(data.classes, dtype=np.float32)[data.y[known]]
    rescale, moved = [layers.UnitLength()] if has_unit_rows(pool) else [], [few.x, pool]
    for _ in range(ROUNDS):
        guessed = predict(ridge.quick(moved[0], wanted, kernel, few.groups), moved[0], few.y, moved[1])
        matrix = class_metric(rows, np.concatenate([one_hot, guessed]), kernel == "sign-blind")
        matrix *= (pool.std() + 1e-20) / ((pool @ matrix).std() + 1e-20)
        moved = [apply(rescale[0], x @ matrix) if rescale else x @ matrix for x in (few.x, pool)]
    return layers_of(matrix, pool)


def layers_of(matrix: np.ndarray, pool: np.ndarray) -> Chain:
    project = layers.Project(len(matrix)).holding(len(matrix), matrix)
    return (project, layers.UnitLength()) if has_unit_rows(pool) else (project,)
