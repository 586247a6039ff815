"""Learns sparse filters from the pool (Ngiam et al. 2011)."""

from functools import partial
from typing import Any, Literal

import numpy as np
import tensorflow as tf
from pydantic import PositiveFloat, PositiveInt

from bbtf.layers import SparseFilter
from bbtf.training import Batch, Context, FeatureLearner, Fitted, Method, Problem, Schedule, budget, lbfgs, train

NORM_ROWS = 10_000
"""The pool rows that set the features' stored norms."""


class Sparsity(Method):
    """The sparse filtering objective: the rows' mean sum of normalized features."""

    batch_statistics = True

    def __init__(self, units: int, sets: int, seed: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units, self.sets, self.seed = units, sets, seed
        self.filter = SparseFilter(units, sets=sets, seed=seed)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return self.filter(x)

    def objective(self, labeled: Batch, pool: Batch, step: tf.Tensor) -> tf.Tensor:
        return pool.mean(self.filter.normalize(self.filter.squares(pool.x))) / self.sets


class SparseFiltering(FeatureLearner, Schedule):
    """Linear filters whose absolute values are sparse. To stack filters, list the step twice."""

    units: PositiveInt = 100
    """Features in each set."""
    sets: PositiveInt = 6
    """Independent filters, side by side."""
    solver: Literal["minibatch", "lbfgs"] = "minibatch"
    """`lbfgs` is the published form: `iterations` on each of `chunks` samples. `minibatch` takes `steps` updates."""
    chunks: PositiveInt = 2
    """For `lbfgs`: the samples of the pool that each set is fitted to in turn."""
    chunk_rows: PositiveInt = 5000
    """For `lbfgs`: the rows in each sample."""
    iterations: PositiveInt = 75
    """For `lbfgs`: the iterations on each sample."""
    steps: PositiveInt = 600
    learning_rate: PositiveFloat = 0.01
    keep_input: bool = False
    """Pass the input on beside the features, which can't tell x from -x."""

    def fit(self, data: Problem, context: Context) -> Fitted:
        if self.solver == "minibatch":
            pool = data.pool.sample(self.steps * self.pool_batch)
            build = partial(Sparsity, self.units, self.sets, context.seed)
            kernel = train(build, self, context, pool=pool, kind=Sparsity).filter.kernel
        else:
            pool = data.pool.sample(4 * self.chunks * self.chunk_rows)
            kernel = self.lbfgs_kernel(pool, context)
        layer = SparseFilter(self.units, sets=self.sets, keep_input=self.keep_input)
        layer.holding(data.width, kernel, np.ones(self.sets * self.units)).adapt(pool[:NORM_ROWS])
        return layer

    def lbfgs_kernel(self, pool: np.ndarray, context: Context) -> np.ndarray:
        layer, rng, kernels = SparseFilter(self.units), context.rng(), []

        @tf.function(jit_compile=True, autograph=False)
        def objective(kernel: tf.Tensor, rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            with tf.GradientTape() as tape:
                tape.watch(kernel)
                loss = tf.reduce_mean(layer.normalize(layer.squares(rows, kernel)))
            return loss, tape.gradient(loss, kernel)

        with context.progress(self.sets * self.chunks, "chunk") as bar:
            for index in range(self.sets):
                kernel = rng.standard_normal((pool.shape[1], self.units))
                for done in range(index * self.chunks, (index + 1) * self.chunks):
                    chunk = tf.constant(pool[rng.permutation(len(pool))[: self.chunk_rows]])
                    iterations = budget.rounds(context.share(1 / (self.sets * self.chunks - done)), self.iterations)
                    kernel = lbfgs.minimize(partial(objective, rows=chunk), kernel, iterations)
                    bar.update()
                kernels.append(kernel)
        return np.hstack(kernels)
