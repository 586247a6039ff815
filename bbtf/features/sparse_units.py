"""A layer of sigmoid units that are seldom on, trained as an autoencoder or as a Boltzmann machine."""

from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from bbtf.features.dictionary import Dictionary
from bbtf.layers.mlp import dense
from bbtf.layers.replicas import column_sums
from bbtf.training import Batch, Context, Method, Schedule, train


class SparseUnits(Method):
    """The hidden layer, and the penalty on its units' mean activities."""

    batch_statistics = True

    def __init__(self, width: int, units: int, activity: float, penalty: float, seed: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width, self.units, self.activity, self.penalty, self.seed = width, units, activity, penalty, seed
        start = tf_keras.initializers.Constant(np.log(activity / (1 - activity)).item())
        self.hidden = dense(units, seed, activation="sigmoid", bias_initializer=start)
        self.offset = self.add_weight("offset", shape=(width,), initializer="zeros")

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return self.hidden(x)

    def sparsity(self, pool: Batch, active: tf.Tensor) -> tf.Tensor:
        """This replica's part of the summed KL divergence between the wanted activity and each unit's mean one."""
        target, mean = self.activity, tf.clip_by_value(column_sums(active) / pool.size, 1e-6, 1 - 1e-6)
        divergence = target * tf.math.log(target / mean) + (1 - target) * tf.math.log((1 - target) / (1 - mean))
        return self.penalty * tf.reduce_sum(divergence) * pool.mean(tf.ones_like(active[:, 0]))


class Reconstruction(SparseUnits):
    """Half the squared error of a linear decoder."""

    def __init__(
        self, width: int, units: int, activity: float, penalty: float, l2: float, seed: int, **kwargs: Any
    ) -> None:
        super().__init__(width, units, activity, penalty, seed, **kwargs)
        self.l2 = l2
        initializer = tf_keras.initializers.GlorotUniform(seed + 1)
        self.decoder = self.add_weight("decoder", shape=(units, width), initializer=initializer)

    def objective(self, labeled: Batch, pool: Batch, step: tf.Tensor) -> tf.Tensor:
        active = self.hidden(pool.x)
        errors = tf.reduce_sum(tf.square(tf.matmul(active, self.decoder) + self.offset - pool.x), axis=1) / 2
        weights = tf.nn.l2_loss(self.hidden.kernel) + tf.nn.l2_loss(self.decoder)
        return pool.mean(errors + self.l2 * weights) + self.sparsity(pool, active)


class ContrastiveDivergence(SparseUnits):
    """The rows' free energy less that of one Gibbs step from them. Its gradient is the CD-1 update (Hinton 2002)."""

    def __init__(
        self, width: int, units: int, activity: float, penalty: float, deviation: float, seed: int, **kwargs: Any
    ) -> None:
        super().__init__(width, units, activity, penalty, seed, **kwargs)
        self.deviation = deviation

    def free_energy(self, x: tf.Tensor) -> tf.Tensor:
        spread = tf.reduce_sum(tf.square(x - self.offset), axis=1) / (2 * self.deviation**2)
        return spread - tf.reduce_sum(tf.nn.softplus(tf.matmul(x, self.hidden.kernel) + self.hidden.bias), axis=1)

    def objective(self, labeled: Batch, pool: Batch, step: tf.Tensor) -> tf.Tensor:
        active = self.hidden(pool.x)
        states = tf.cast(pool.noise.uniform(self.units) < active, tf.float32)
        mean = self.offset + self.deviation**2 * tf.matmul(states, self.hidden.kernel, transpose_b=True)
        sampled = tf.stop_gradient(mean + self.deviation * pool.noise.normal(self.width))
        return pool.mean(self.free_energy(pool.x) - self.free_energy(sampled)) + self.sparsity(pool, active)


class SparseLearner(Dictionary, Schedule):
    activity: float = Field(default=0.05, gt=0, lt=1)
    """The mean activation that each unit is pulled toward."""
    penalty: NonNegativeFloat = 3.0
    """The weight of that pull."""
    learning_rate: PositiveFloat = 0.01
    steps: PositiveInt = 2000


class SparseAutoencoder(SparseLearner):
    """Sparse sigmoid units from which a linear decoder rebuilds the row."""

    l2: NonNegativeFloat = 0.003
    """The weight of half the squared weights in the loss."""

    def learn(self, rows: np.ndarray, context: Context) -> tf_keras.layers.Layer:
        settings = (rows.shape[1], self.units, self.activity, self.penalty, self.l2, context.seed)
        return train(lambda: Reconstruction(*settings), self, context, pool=rows).hidden


class SparseRbm(SparseLearner):
    """The sparse binary units of a restricted Boltzmann machine with Gaussian inputs (Lee, Ekanadham and Ng 2007)."""

    deviation: PositiveFloat = 0.7
    """The deviation of an input given the hidden units, as a share of the columns' deviation."""

    def learn(self, rows: np.ndarray, context: Context) -> tf_keras.layers.Layer:
        settings = (rows.shape[1], self.units, self.activity, self.penalty, self.deviation, context.seed)
        return train(lambda: ContrastiveDivergence(*settings), self, context, pool=rows).hidden
