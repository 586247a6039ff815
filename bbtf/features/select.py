"""Keeps the columns that say most about the label."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveInt, StrictInt
from sklearn.ensemble import RandomForestClassifier

from bbtf.layers.engineered import Pick
from bbtf.training import Context, FeatureLearner, Fitted, Problem, trees
from bbtf.training.pool import block_rows


class Select(FeatureLearner):
    """Ranks the columns with the labels, and keeps the best in their order. Each fold selects for itself."""

    uses_labels = True
    keep: Annotated[StrictInt, Field(ge=1)] | Annotated[float, Field(gt=0, le=1)] = 0.5
    """A count of columns, or a share such as 0.4. So 1 is one column, and 1.0 is all."""
    by: Literal["impurity", "permutation", "f-test"] = "impurity"
    """A forest's gain in purity; its loss on out-of-bag rows when the column is shuffled; or analysis of variance."""
    trees: PositiveInt = 150
    """Trees in the forest. `f-test` grows none."""

    def scores(self, data: Problem, context: Context) -> np.ndarray:
        if self.by == "f-test":
            return explained_shares(data.x, data.y)
        extra = self.by == "impurity"  # random thresholds don't favor the columns with many values
        forest = trees.grow(data.x, data.y, context, trees=self.trees, leaves=1024, extra=extra, min_samples_leaf=3)
        return forest.feature_importances_ if extra else permutation_scores(forest, data.x, data.y, context)

    def fit(self, data: Problem, context: Context) -> Fitted:
        count = self.keep if isinstance(self.keep, int) else max(1, round(self.keep * data.width))
        best = np.arange(data.width)
        if count < data.width:
            best = np.argsort(-self.scores(data, context), kind="stable")[:count]
        context.note(kept=len(best), best=[data.names[index] if data.names else int(index) for index in best[:20]])
        kept = sorted(best.tolist())
        return Pick(kept, data.names and [data.names[index] for index in kept])


def explained_shares(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each column's variance between the classes over its whole variance, which ranks as the F statistic does."""
    _, index, sizes = np.unique(y, return_inverse=True, return_counts=True)
    center, size = x.mean(0, dtype=np.float64), block_rows(x.shape[1])
    sums, squares = np.zeros((len(sizes), x.shape[1])), np.zeros(x.shape[1])
    for start in range(0, len(x), size):
        block = x[start : start + size] - center
        sums += (index[start : start + size] == np.arange(len(sizes))[:, None]) @ block
        squares += np.einsum("ij,ij->j", block, block)
    return np.where(np.ptp(x, axis=0) > 0, (1 / sizes) @ sums**2 / np.maximum(squares, 1e-300), -1)


def permutation_scores(forest: RandomForestClassifier, x: np.ndarray, y: np.ndarray, context: Context) -> np.ndarray:
    """Breiman's permutation importance: what each tree loses of the true class's probability, on rows it never saw."""
    rng, losses, y = context.rng(), np.zeros(x.shape[1]), np.searchsorted(forest.classes_, y)
    for estimator, drawn in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        context.check()
        held = rng.permutation(np.setdiff1d(np.arange(len(y)), drawn))[:1000]
        tree, rows, truth = estimator.tree_, x[held], y[held]
        shares = tree.value[:, 0]
        whole = shares[tree.apply(rows), truth].sum()
        for column in np.unique(tree.feature[tree.feature >= 0]):
            values = rows[:, column].copy()
            rows[:, column] = rng.permutation(values)
            losses[column] += whole - shares[tree.apply(rows), truth].sum()
            rows[:, column] = values
    return losses
