"""Features from clusters of the pool: k-means and a Gaussian mixture."""

import numpy as np
import tensorflow as tf
from pydantic import PositiveFloat, PositiveInt
from sklearn.cluster import MiniBatchKMeans

from bbtf.features.dictionary import Dictionary
from bbtf.layers.codes import Centroids, Code, Memberships
from bbtf.training import Context, budget
from bbtf.training.pool import block_rows

ROWS_PER_GAUSSIAN = 20
PRODUCTS_PER_SECOND = 6e9
"""A low estimate of k-means' speed. It can't be interrupted, so under a time limit its passes are set beforehand."""


def centroids(rows: np.ndarray, count: int, passes: int, context: Context) -> np.ndarray:
    """Minibatch k-means. scikit-learn's full-batch one isn't repeatable, since its threads' sums come in any order."""
    # Starting from rows would crowd the centroids where rows are dense, as among flat patches.
    start = 0.1 * context.rng().standard_normal((count, rows.shape[1]), np.float32)
    options = {"batch_size": 4096, "max_no_improvement": None, "compute_labels": False, "random_state": context.seed}
    if context.clock.limited:
        rate = PRODUCTS_PER_SECOND * context.clock.speed()
        passes = budget.decide(context, lambda left: np.clip(left * rate / rows.size / count, 1, passes))
    passes = max(passes, 1 + (len(rows) < 2 * 4096))  # scikit-learn fails on a single batch
    return MiniBatchKMeans(count, init=start, n_init=1, max_iter=passes, **options).fit(rows).cluster_centers_


class KMeans(Dictionary):
    """Describes a row by its distances to k-means centroids."""

    units: PositiveInt = 800
    """Centroids; at most one for every two rows."""
    code: Code = "triangle"
    """`triangle` is how much nearer a centroid is than the average one. `hard` marks the nearest alone."""
    passes: PositiveInt = 10
    """Passes of k-means over the sample."""

    def learn(self, rows: np.ndarray, context: Context) -> Centroids:
        count = min(self.units, max(len(rows) // 2, min(len(rows), 2)))
        context.note(units=count)
        return Centroids(count, code=self.code).holding(rows.shape[1], centroids(rows, count, self.passes, context))


class GaussianMixture(Dictionary):
    """Describes a row by its posterior under diagonal Gaussians, fitted by EM from k-means centroids."""

    units: PositiveInt = 200
    """Gaussians; at most one for every 20 rows."""
    passes: PositiveInt = 10
    """Rounds of EM."""
    variance_floor: PositiveFloat = 0.1
    """Added to each variance, as a share of the columns' mean variance."""
    temperature: PositiveFloat = 10.0
    """Softens the posteriors once EM is done. At 1, as published, most are near 0 or 1, which takes many labels."""

    def learn(self, rows: np.ndarray, context: Context) -> Memberships:
        count = min(self.units, max(len(rows) // ROWS_PER_GAUSSIAN, min(len(rows), 2)))
        context.note(units=count)
        means = centroids(rows, count, self.passes, context)
        layer = Memberships(count).holding(rows.shape[1], means, np.full_like(means, 0.1), np.full(count, 1 / count))
        with context.progress(self.passes, "pass") as bar:
            for _ in budget.rounds(context, self.passes):
                layer.set_weights(self.update(layer, rows))
                bar.update()
        return Memberships(count, temperature=self.temperature).holding(rows.shape[1], *layer.get_weights())

    def update(self, layer: Memberships, rows: np.ndarray) -> list[np.ndarray]:
        """One round of EM, a block at a time: scikit-learn's holds several arrays of all rows by all Gaussians."""
        size, sums = block_rows(layer.units), np.zeros((layer.units, 1 + 2 * rows.shape[1]))
        for start in range(0, len(rows), size):
            x = rows[start : start + size]
            sums += tf.matmul(layer(x), np.hstack([np.ones_like(x[:, :1]), x, x * x]), transpose_a=True).numpy()
        counts = sums[:, :1] + 1e-6
        means, squares = np.hsplit(sums[:, 1:] / counts, 2)
        return [means, np.maximum(squares - means**2, 0) + self.variance_floor, counts[:, 0] / counts.sum()]
