"""Gradient-boosted trees."""

import numpy as np
from pydantic import Field, PositiveInt
from sklearn.ensemble import GradientBoostingClassifier

from bbtf.errors import InputError
from bbtf.models.linear import Majority
from bbtf.training import Context, Fitted, Predictor, Problem, budget, trees

MAX_CLASSES = 50
"""Each round grows a tree for each class, so time and size set a limit."""
ABSENT_LOGIT = -30.0
"""The logit of a class that has no row."""


class Boosting(Predictor):
    """Stochastic gradient boosting of shallow trees, grown by scikit-learn and run as TensorFlow ops."""

    lengthy = True
    rounds: PositiveInt | None = None
    """Boosting rounds. By default 200 for two classes, and 60 for more."""
    depth: int = Field(default=5, ge=1, le=10)
    """A tree's depth, at most."""
    learning_rate: float | None = Field(default=None, gt=0, le=1)
    """Shrinks each tree. By default 6 / rounds, and up to four times that where there are more than 1,000 rows."""

    def fit(self, data: Problem, context: Context) -> Fitted:
        rows, present = len(data.y), np.unique(data.y)
        if len(present) > MAX_CLASSES:
            raise InputError(f"boosting takes up to {MAX_CLASSES} classes, and there are {len(present)}: try forest")
        if len(present) < 2:
            return Majority().fit(data, context)
        rounds = self.rounds or (200 if len(present) == 2 else 60)
        rate = self.learning_rate or min(0.3, 6 / rounds * float(np.clip((rows / 1000) ** (1 / 3), 1, 4)))
        allowed = budget.rounds(context, rounds)
        next(allowed)
        model = GradientBoostingClassifier(
            n_estimators=rounds,
            learning_rate=rate,
            max_depth=self.depth,
            max_features="sqrt",
            min_samples_leaf=min(5, max(1, rows // 20)),
            subsample=min(0.6, trees.TREE_ROWS / rows),
            random_state=context.seed,
        ).fit(data.x, data.y, monitor=lambda *_: next(allowed, None) is None)
        # A round has a tree for each class; for two classes, only for the second.
        one_hot = np.eye(data.classes)[present[-model.estimators_.shape[1] :]]
        grown = [estimator.tree_ for estimator in model.estimators_.ravel()]
        values = [rate * tree.value[:, 0] * one_hot[index % len(one_hot)] for index, tree in enumerate(grown)]
        # The initial logits are a row's logits less the trees' sum. They are added to the first tree's leaves.
        row = data.x[:1]
        summed = sum(leaves[tree.apply(row)[0]] for tree, leaves in zip(grown, values, strict=True))
        values[0] += np.ravel(model.decision_function(row)) @ one_hot - summed
        values[0] += ABSENT_LOGIT * ~np.isin(np.arange(data.classes), present)
        return trees.as_layer(grown, values, data.width, softmax=True)
