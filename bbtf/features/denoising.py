"""Stacked denoising autoencoders (Vincent et al. 2010)."""

from functools import partial
from typing import Any, Literal

import tensorflow as tf
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from bbtf import layers
from bbtf.features.scaling import SAMPLE
from bbtf.layers.precision import matmul
from bbtf.training import POOL_ROWS, Batch, Context, FeatureLearner, Fitted, Method, Problem, Schedule, train


class Denoiser(Method):
    """Restores a pool row from a corrupted copy. The decoder is linear, and has the encoder's weights times a gain.

    Args:
        encoder: One hidden layer. Its `input_dropout` is the share of the columns that are masked.
        noise: The deviation of the Gaussian noise that is added to each column first.
    """

    def __init__(self, encoder: layers.Mlp, noise: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.encoder, self.noise = encoder, noise

    def build(self, shape: tf.TensorShape) -> None:
        self.offset = self.add_weight("offset", shape=(shape[-1],), initializer="zeros")
        self.log_gain = self.add_weight("log_gain", shape=(), initializer="zeros")
        super().build(shape)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return self.encoder(x, training=False)

    def objective(self, labeled: Batch, pool: Batch, step: tf.Tensor) -> tf.Tensor:
        noisy = pool.x + self.noise * pool.noise.normal(pool.x.shape[-1]) if self.noise else pool.x
        code = self.encoder(noisy, noise=pool.noise)
        restored = tf.exp(self.log_gain) * matmul(code, tf.transpose(self.encoder.dense[0].kernel)) + self.offset
        return pool.mean(tf.reduce_mean(tf.square(restored - pool.x), axis=1))


class DenoisingAutoencoder(FeatureLearner, Schedule):
    """Layers trained one after the other, each to restore the outputs of the one below. Standardize the rows first."""

    hidden: tuple[PositiveInt, ...] = Field((512, 256), min_length=1)
    """The layers' widths."""
    activation: Literal["relu", "sigmoid", "tanh"] = "relu"
    """The hidden units' nonlinearity."""
    masking: float = Field(0.1, ge=0, lt=1)
    """The share of a layer's inputs that are set to 0."""
    noise: NonNegativeFloat = 0.5
    """Gaussian noise, in deviations of a typical input. Masking alone says little about uncorrelated axes."""
    steps: PositiveInt = 1500
    """Updates for each layer."""
    learning_rate: PositiveFloat = 0.004

    def denoiser(self, units: int, deviation: float, seed: int) -> Denoiser:
        encoder = layers.Mlp([units], activation=self.activation, input_dropout=self.masking, seed=seed)
        return Denoiser(encoder, self.noise * deviation)

    def fit(self, data: Problem, context: Context) -> Fitted:
        top = data
        for index, units in enumerate(self.hidden):
            own = context.within(f"layer {index + 1}").reseeded(index).share(1 / (len(self.hidden) - index))
            pool = top.pool.sample(min(POOL_ROWS, self.steps * self.pool_batch))
            deviation = float(pool[:SAMPLE].var(0).mean()) ** 0.5
            top = top.through(train(partial(self.denoiser, units, deviation, own.seed), self, own, pool=pool).encoder)
        return top.since(data)
