"""Random forests."""

import numpy as np
from pydantic import Field, PositiveInt

from bbtf.training import Context, Fitted, Predictor, Problem, trees


class Forest(Predictor):
    """A random forest, grown by scikit-learn and run as TensorFlow ops."""

    lengthy = True
    trees: PositiveInt = 200
    """Trees in the forest. A time limit may leave fewer."""
    leaf_rows: PositiveInt = 1
    """Rows in a leaf, at least."""
    leaves: int = Field(default=1024, ge=2)
    """Leaves in a tree, at most. This bounds the model's size."""
    columns: float | None = Field(default=None, gt=0, le=1)
    """The share of the columns that each split chooses from. By default, the square root of their number."""
    extra: bool = False
    """Draw the thresholds at random (extremely randomized trees), which gives smoother probabilities."""

    def fit(self, data: Problem, context: Context) -> Fitted:
        options = {"min_samples_leaf": self.leaf_rows, "max_features": self.columns or "sqrt"}
        forest = trees.grow(data.x, data.y, context, trees=self.trees, leaves=self.leaves, extra=self.extra, **options)
        grown = [estimator.tree_ for estimator in forest.estimators_]
        # The classes' shares vote like one more tree, so that no class has the probability 0.
        counts = np.bincount(data.y, minlength=data.classes) + 0.5
        prior, spread = counts / counts.sum() / len(grown), np.eye(data.classes, dtype=np.float32)[forest.classes_]
        values = [(tree.value[:, 0] @ spread + prior) / (len(grown) + 1) for tree in grown]
        return trees.as_layer(grown, values, data.width)
