"""Grows trees with scikit-learn, and turns them into a layer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from bbtf.layers.trees import Trees
from bbtf.training import budget
from bbtf.training.context import Context

TREE_ROWS = 10_000
"""Rows drawn for one tree, at most."""
STORED_VALUES = 2**23
"""Numbers in all leaves of a forest together, at most."""
BATCH_TREES = 25


def grow(
    x: np.ndarray, y: np.ndarray, context: Context, *, trees: int, leaves: int, extra: bool = False, **options: Any
) -> RandomForestClassifier:
    """A random forest, or with `extra` one whose thresholds are random too. It can be interrupted between batches."""
    leaves = max(2, min(leaves, STORED_VALUES // (trees * len(np.unique(y)))))
    sampled = not extra or len(y) > TREE_ROWS
    forest = (ExtraTreesClassifier if extra else RandomForestClassifier)(
        bootstrap=sampled,
        max_samples=TREE_ROWS if len(y) > TREE_ROWS else None,
        max_leaf_nodes=leaves if leaves < len(y) else None,
        max_depth=32,
        random_state=context.seed,
        warm_start=True,
        **options,
    )
    batch = BATCH_TREES if len(y) > TREE_ROWS or context.clock.limited else trees
    for index in budget.rounds(context, -(-trees // batch)):
        forest.set_params(n_estimators=min(trees, (index + 1) * batch)).fit(x, y)
    return forest


def as_layer(trees: Sequence[Any], values: Sequence[np.ndarray], width: int, softmax: bool = False) -> Trees:
    """From scikit-learn's `tree_` objects, and for each an array of nodes by outputs."""
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum(sizes) - sizes
    column, exact, left, right = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("feature", "threshold", "children_left", "children_right")
    )
    inner = left >= 0
    # The nodes are renumbered: first the roots, then each inner node's two children side by side.
    order = np.r_[roots, (np.c_[left, right] + np.repeat(roots, sizes)[:, None])[inner].ravel()]
    child = np.argsort(order)
    child[inner] = len(trees) + 2 * np.arange(inner.sum())
    threshold = exact.astype(np.float32)  # rounded down, so that float32 rows take the same side as with `exact`
    threshold = np.where(threshold > exact, np.nextafter(threshold, np.float32(-np.inf)), threshold)
    tables = (np.where(inner, column, 0), np.where(inner, threshold, np.inf), child, np.cumsum(~inner) - 1)
    leaves = np.concatenate(values)[~inner]
    layer = Trees(
        len(trees), int(max(tree.max_depth for tree in trees)), len(order), len(leaves), leaves.shape[1], softmax
    )
    return layer.holding(width, *(table[order] for table in tables), leaves)
