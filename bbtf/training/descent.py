"""The compiled steps of gradient descent, on one device or on many."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
import tf_keras

from bbtf.layers.noise import Noise
from bbtf.layers.precision import Precision, computing_in
from bbtf.training.method import Batch, Method
from bbtf.training.schedule import Position, Schedule

PADDED_ROWS = 20_000
"""Larger arrays aren't padded, since that copies them."""


@dataclass(frozen=True)
class Descent:
    """All that a worker needs, apart from the method, to take the same steps as the others."""

    schedule: Schedule
    seed: int
    every: int
    """Steps in one call of the compiled function."""
    x: np.ndarray
    y: np.ndarray
    pool: np.ndarray

    def built(self, method: Method) -> Method:
        """Builds the method's weights on one row. A pool row is cut to width, since it may end with its targets."""
        method(tf.constant(self.x[:1] if len(self.x) else self.pool[:1, : self.x.shape[1]]))
        return method

    @property
    def sizes(self) -> tuple[int, int]:
        """The labeled rows and the pool rows in a batch."""
        return min(self.schedule.batch, len(self.x)), min(self.schedule.pool_batch, len(self.pool))

    @property
    def spans(self) -> list[int]:
        """The schedule's steps in runs of `every`. The loop reports and saves between them."""
        return [min(self.every, self.schedule.steps - done) for done in range(0, self.schedule.steps, self.every)]

    def padded(self, rows: np.ndarray) -> np.ndarray:
        """Pads to a multiple of 256 rows, so that XLA compiles once for all folds. No batch takes the added rows."""
        return rows if len(rows) > PADDED_ROWS else np.resize(rows, (len(rows) + -len(rows) % 256, *rows.shape[1:]))


class Engine:
    """A method with its optimizer and compiled steps. The method must have been made in the strategy's scope."""

    def __init__(self, method: Method, descent: Descent, strategy: tf.distribute.Strategy) -> None:
        with strategy.scope():
            self._position = Position()
            optimizer = descent.schedule.make_optimizer(self._position)
            optimizer.build(method.trainable_variables)
        self.method, self.variables = method, [*method.weights, *optimizer.variables]
        self._initial = [variable.numpy() for variable in self.variables]
        self._steps = compile_steps(
            method, optimizer, self._position, strategy, descent.sizes, descent.schedule.precision
        )
        self.updates = 0

    def run(
        self, descent: Descent, start: int, state: list[np.ndarray], counts: Iterator[int] | None = None
    ) -> Iterator[tuple[int, float]]:
        """Yields the schedule's steps done and the mean loss after each span. Ends early if the loss diverges.

        `state` is the values of `variables` at step `start`; at step 0, the method's weights are enough. `counts` gives
        the updates to take over each span, if they aren't as many as its steps.
        """
        for variable, value in zip(self.variables, state + self._initial[len(state) :], strict=True):
            variable.assign(value)
        total, every = descent.schedule.steps, descent.every
        tensors = tuple(tf.constant(descent.padded(rows)) for rows in (descent.x, descent.y, descent.pool))
        sides = zip((descent.x, descent.pool), descent.sizes, np.random.default_rng(descent.seed).spawn(2), strict=True)
        indices = zip(*(_batches(len(rows), (every, size), rng) for rows, size, rng in sides), strict=True)
        if counts:  # Compile first, so that the steps' measured speed doesn't include that.
            self._steps(tensors, *next(indices), tf.constant(0))
        self.updates = start
        for done, span in zip(range(0, total, every), descent.spans, strict=True):
            if done < start:
                next(indices)
                continue
            count = next(counts) if counts else span
            self._position.set(self.updates, done, span / count, total)
            calls = (min(every, count - taken) for taken in range(0, count, every))
            loss = sum(float(self._steps(tensors, *next(indices), tf.constant(call))) for call in calls) / count
            self.updates += count
            yield done + span, loss
            if not np.isfinite(loss):
                return


def _batches(rows: int, shape: tuple[int, int], rng: np.random.Generator) -> Iterator[tf.Tensor]:
    """Steps by batch by 2: each row's index and noise key. Epochs run into each other, so every batch is full."""
    order, needed = np.zeros(0, np.int64), shape[0] * shape[1]
    while True:
        if len(order) < needed:
            epochs = np.tile(np.arange(rows), (needed // rows + 1, 1))
            order = np.r_[order, rng.permuted(epochs, axis=1).ravel()]
        index = np.stack([order[:needed], rng.integers(2**31, size=needed)], axis=1)
        order = order[needed:]
        yield tf.constant(index.reshape(*shape, 2), tf.int32)


def compile_steps(
    method: Method,
    optimizer: tf_keras.optimizers.Optimizer,
    position: Position,
    strategy: tf.distribute.Strategy,
    sizes: tuple[int, int],
    precision: Precision,
) -> Callable[..., tf.Tensor]:
    """A function that takes `count` steps and returns the sum of their losses."""
    replicas, variables = strategy.num_replicas_in_sync, method.trainable_variables

    def differentiate(tensors: tuple, labeled: tf.Tensor, pool: tf.Tensor, step: tf.Tensor) -> tuple[tf.Tensor, list]:
        def rows(table: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
            return tf.gather(table, index[:, 0]) if table.shape[0] else table

        batches = (
            Batch(rows(tensors[0], labeled), rows(tensors[1], labeled), Noise(labeled[:, 1]), max(sizes[0], 1)),
            Batch(rows(tensors[2], pool), None, Noise(pool[:, 1]), max(sizes[1], 1)),
        )
        with tf.GradientTape() as tape, computing_in(precision):
            loss = method.objective(*batches, step)
        return loss, tape.gradient(loss, variables, unconnected_gradients=tf.UnconnectedGradients.ZERO)

    if replicas > 1 and not method.batch_statistics:
        differentiate = tf.function(differentiate, jit_compile=True, autograph=False)

    def update(tensors: tuple, labeled: tf.Tensor, pool: tf.Tensor) -> tf.Tensor:
        loss, gradients = differentiate(tensors, labeled, pool, position.step(optimizer.iterations))
        optimizer.apply_gradients(zip(gradients, variables, strict=True))
        return loss

    def distributed_update(tensors: tuple, *indices: tf.Tensor) -> tf.Tensor:
        shards = strategy.experimental_distribute_values_from_function(
            lambda replica: [index[replica.replica_id_in_sync_group :: replicas] for index in indices]
        )
        return strategy.reduce(tf.distribute.ReduceOp.SUM, strategy.run(update, (tensors, *shards)), axis=None)

    if replicas > 1:
        step = tf.function(distributed_update, autograph=False)
        return lambda tensors, labeled, pool, count: sum(step(tensors, labeled[i], pool[i]) for i in range(count))

    @tf.function(jit_compile=True, autograph=False)
    def steps(tensors: tuple, labeled: tf.Tensor, pool: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        def body(i: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return i + 1, total + update(tensors, labeled[i], pool[i])

        return tf.while_loop(lambda i, _: i < count, body, (0, 0.0))[1]

    return steps
