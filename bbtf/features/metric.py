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
POWER, SHRINKAGE, COVARIANCE_WEIGHT = 0.4, 0.3, 0.2
"""The root that softens the metric, the covariance's ridge, and the weight of covariances beside means."""
CLUSTERED_ERROR = 0.75
"""If the pool's graph cuts the error to this share, its clusters match the classes, and stretching would blur them."""


def class_metric(x: np.ndarray, probabilities: np.ndarray, sign_blind: bool) -> np.ndarray:
    """A matrix root of the mean outer product of the gradients of each class's quadratic discriminant.

    Those are taken to first order in how the class's mean and covariance differ from those of all rows.
    """
    x, width = x if sign_blind else x - x.mean(0), x.shape[1]
    covariance = x.T @ x / len(x)
    inverse = np.linalg.inv(covariance + (SHRINKAGE * np.trace(covariance) / width + 1e-20) * np.eye(width))
    outer = np.zeros((width, width))
    for column in probabilities.T[probabilities.sum(0) > 1e-3]:
        rows = np.flatnonzero(column > 0.01 * column.max())
        weights = column[rows] / column[rows].sum()
        quadratic = inverse @ ((x[rows].T * weights) @ x[rows] - covariance) @ inverse
        linear = inverse @ (weights @ x[rows])
        from_means = 0 if sign_blind else np.outer(linear, linear)
        outer += column.mean() * (COVARIANCE_WEIGHT * quadratic @ covariance @ quadratic + from_means)
    values, axes = np.linalg.eigh(outer)
    return ((axes * (np.maximum(values, 0) / (values.max() + 1e-30) + 1e-4) ** POWER) @ axes.T).astype(np.float32)


class LearnedMetric(FeatureLearner):
    """Stretches the directions in which the classes differ, in their means or their spreads.

    A kernel model labels the pool, so that thousands of rows show those directions, and is fitted again on the
    stretched rows, for three rounds. Rows of length 1 are scaled back to it. Leave-one-out scores after this step are
    too good, since it has seen every label.
    """

    uses_labels = True
    random = False
    when: Literal["always", "helpful"] = "helpful"
    """`helpful` skips the step where the clusters of the pool's neighbor graph already separate the classes."""
    graph_rows: int = Field(GRAPH_ROWS, ge=2)
    """Pool rows in that graph, at most."""

    def fit(self, data: Problem, context: Context) -> Fitted:
        sample = data.subset(ridge.search_rows(len(data.y)))
        kernel = ridge.trial(sample).kernel
        if self.when == "helpful":
            errors = Teacher(sample, kernel, self.graph_rows, context).errors(sample)
            context.note(used=(used := min(errors) >= CLUSTERED_ERROR * errors[0]))
            if not used:
                return ()
        return learn(data, sample, kernel)


def learn(data: Problem, sample: Problem, kernel: KernelName) -> Chain:
    known = np.random.default_rng(0).permutation(len(data.y))[:ROWS]
    pool, targets = data.pool.sample(ROWS), ridge.targets(sample.y, sample.classes)
    rows, one_hot = np.concatenate([data.x[known], pool]), np.eye(data.classes, dtype=np.float32)[data.y[known]]
    unit_rows, labeled, unlabeled = has_unit_rows(pool), sample.x, pool
    for _ in range(ROUNDS):
        guessed = predict(ridge.quick(labeled, targets, kernel, sample.groups), labeled, sample.y, unlabeled)
        matrix = class_metric(rows, np.concatenate([one_hot, guessed]), kernel == "sign-blind")
        matrix *= (pool.std() + 1e-20) / ((pool @ matrix).std() + 1e-20)
        labeled, unlabeled = sample.x @ matrix, pool @ matrix
        if unit_rows:
            labeled, unlabeled = (apply(layers.UnitLength(), x) for x in (labeled, unlabeled))
    return layers_of(matrix, pool)


def layers_of(matrix: np.ndarray, pool: np.ndarray) -> Chain:
    project = layers.Project(len(matrix)).holding(len(matrix), matrix)
    return (project, layers.UnitLength()) if has_unit_rows(pool) else (project,)
