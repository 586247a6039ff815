"""The ladder network (Rasmus, Valpola, Honkala, Berglund and Raiko 2015)."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from bbtf import layers
from bbtf.features.structure.neighbors import neighbor_distance
from bbtf.layers.ladder import Combinator, Rung, batch_normalize
from bbtf.layers.mlp import dense
from bbtf.layers.noise import Noise
from bbtf.layers.precision import matmul
from bbtf.training import POOL_ROWS, Batch, Context, Fitted, Method, Predictor, Problem, Schedule, train

Level = tuple[tf.Tensor, tf.Tensor | float, tf.Tensor | float]
"""A level's standardized values, and the mean and deviation that were taken out of them."""


class LadderNetwork(Method):
    """A noisy encoder classifies, and a decoder restores the clean encoder's values at every level from it.

    Args:
        hidden: The hidden layers' widths.
        classes: The number of classes.
        noise: The deviation of the Gaussian noise on each input column.
        hidden_noise: The same for the standardized values of each later level.
        denoising: The weight of each level's mean squared error, from the input up. The last one repeats.
        seed: For the initial weights. None draws new ones each time.
    """

    batch_statistics = True

    def __init__(
        self,
        hidden: Sequence[int],
        classes: int,
        *,
        noise: float = 0.7,
        hidden_noise: float = 0.08,
        denoising: Sequence[float] = (300.0, 0.1, 0.01),
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.hidden, self.classes, self.denoising = list(hidden), classes, list(denoising)
        self.noise, self.hidden_noise, self.seed = noise, hidden_noise, seed

    def build(self, shape: tf.TensorShape) -> None:
        widths = [shape[-1], *self.hidden, self.classes]
        seeds = (None if self.seed is None else self.seed + index for index in range(2 * len(widths)))
        self.rungs = [Rung(units, seed=next(seeds)) for units in widths[1:]]
        self.gain = self.add_weight("gain", shape=(self.classes,), initializer="ones")
        self.descents = [dense(units, next(seeds), use_bias=False) for units in widths[:-1]]
        self.combinators = [Combinator() for _ in widths]
        for descent, units in zip(self.descents, widths[1:], strict=True):
            descent(tf.zeros((1, units)))
        for combinator, units in zip(self.combinators, widths, strict=True):
            combinator([tf.zeros((1, units))] * 2)
        super().build(shape)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        for rung in self.rungs[:-1]:
            x = tf.nn.relu(rung(x))
        return tf.nn.softmax(self.gain * self.rungs[-1](x))

    def encode(self, x: tf.Tensor, noise: Noise | None = None) -> tuple[tf.Tensor, list[Level]]:
        """The logits and the levels, by the batch's own statistics."""
        h = x + self.noise * noise.normal(x.shape[-1]) if noise else x
        levels: list[Level] = [(h, 0.0, 1.0)]
        for rung in self.rungs:
            z, mean, deviation = batch_normalize(matmul(h, rung.kernel))
            z = z + self.hidden_noise * noise.normal(rung.units) if noise else z
            levels.append((z, mean, deviation))
            h = self.gain * (z + rung.shift) if rung is self.rungs[-1] else tf.nn.relu(z + rung.shift)
        return h, levels

    def objective(self, labeled: Batch, pool: Batch, step: tf.Tensor) -> tf.Tensor:
        rows = labeled.joined(pool)
        (logits, noisy), (_, clean) = self.encode(rows.x, rows.noise), self.encode(rows.x)
        usable = rows.size > 1  # Keras's last batch may be one row, which has no deviation
        for rung, (_, mean, deviation) in zip(self.rungs, clean[1:], strict=True):
            rung.update_statistics(tf.where(usable, mean, rung.mean), tf.where(usable, deviation, rung.deviation))
        loss = labeled.cross_entropy(logits[: tf.shape(labeled.x)[0]])
        restored = tf.nn.softmax(logits)
        for level, (z, mean, deviation) in reversed(list(enumerate(clean))):
            above = restored if level == len(self.rungs) else self.descents[level](restored)
            restored = self.combinators[level]([noisy[level][0], batch_normalize(above)[0]])
            error = rows.mean(tf.reduce_mean(tf.square((restored - mean) / deviation - z), axis=1))
            loss += self.denoising[min(level, len(self.denoising) - 1)] * error
        return tf.where(usable, loss, 0.0)

    def as_layers(self) -> tuple[layers.Mlp, layers.Head]:
        """The clean encoder as ordinary layers, with the statistics folded into their weights."""
        body = layers.Mlp(self.hidden)
        width = body(tf.zeros((1, self.rungs[0].kernel.shape[0]))).shape[-1]
        body.set_weights([weight.numpy() for rung in self.rungs[:-1] for weight in rung.affine()])
        return body, layers.Head(self.classes).holding(width, *(self.gain * w for w in self.rungs[-1].affine()))


class Ladder(Predictor, Schedule):
    """A classifier with a decoder, which removes noise at every level of every row. Standardize the rows first."""

    hidden: tuple[PositiveInt, ...] = (384, 192, 96)
    """The hidden layers' widths."""
    steps: PositiveInt = 8000
    pool_batch: PositiveInt = 128
    learning_rate: PositiveFloat = 0.02
    weight_decay: NonNegativeFloat = 0.05
    noise: NonNegativeFloat = 0.95
    """The length of the Gaussian input noise, in distances to the fifth neighbor."""
    hidden_noise: NonNegativeFloat = 0.08
    """The deviation of the noise on each standardized hidden unit."""
    denoising: tuple[NonNegativeFloat, ...] = Field((300.0, 0.1, 0.01), min_length=1)
    """The weight of each level's squared error, from the input up. The last one repeats."""

    def fit(self, data: Problem, context: Context) -> Fitted:
        pool = data.pool.sample(POOL_ROWS)
        noise = self.noise * neighbor_distance(pool, sign_blind=False) / data.width**0.5

        def build() -> LadderNetwork:
            options = self.model_dump(include={"hidden_noise", "denoising"})
            return LadderNetwork(self.hidden, data.classes, noise=noise, seed=context.seed, **options)

        return train(build, self, context, x=data.x, y=data.y, pool=pool).as_layers()
