"""Consistency training: Gaussian noise and virtual adversarial steps (Miyato et al. 2018)."""

from typing import Any, Literal

import tensorflow as tf
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from bbtf import layers
from bbtf.features.structure.neighbors import neighbor_distance
from bbtf.models.network import Mlp, Network
from bbtf.training import POOL_ROWS, Batch, Context, Problem, ridge, train


class ConsistencyNetwork(Network):
    """A network whose prediction for a pool row must survive a random move and then an adversarial one.

    Args:
        body: The hidden layers.
        classes: The number of classes.
        noise: The random move's length, in multiples of the weight `unit`, which starts at 1.
        push: The adversarial move's length, in the same unit.
        entropy: The weight of the pool predictions' entropy.
        ramp: The updates over which the weight of the pool's loss rises from 0 to 1.
    """

    def __init__(
        self, body: layers.Mlp, classes: int, *, noise: float, push: float, entropy: float, ramp: float, **kwargs: Any
    ) -> None:
        super().__init__(body, classes, **kwargs)
        self.noise, self.push, self.entropy, self.ramp = noise, push, entropy, ramp
        # The moves' unit is a weight, so that folds with different units share one compiled step.
        self.unit = self.add_weight("unit", shape=(), initializer="ones", trainable=False)

    def perturbed(self, batch: Batch, step: tf.Tensor) -> tf.Tensor:
        return batch.noise.jitter(batch.x, self.unit * self.noise)

    def targets(self, pool: Batch, step: tf.Tensor) -> tuple[Batch, tf.Tensor]:
        """The pool's rows, and the probabilities that they must keep."""
        return pool, tf.nn.softmax(self.logits(pool.x))

    def pool_weight(self, step: tf.Tensor) -> tf.Tensor:
        return tf.minimum(step / max(self.ramp, 1), 1)

    def objective(self, labeled: Batch, pool: Batch, step: tf.Tensor) -> tf.Tensor:
        pool, clean = self.targets(pool, step)
        perturbed = self.perturbed(pool, step)
        if self.push:
            with tf.GradientTape(watch_accessed_variables=False) as tape:
                tape.watch(perturbed)
                divergence = pool.cross_entropy(self.logits(perturbed), clean)
            adversarial = tf.math.l2_normalize(tape.gradient(divergence, perturbed), -1, epsilon=1e-30)
            perturbed += self.unit * self.push * tf.stop_gradient(adversarial)
        logits = self.logits(perturbed, pool.noise)
        unsupervised = pool.cross_entropy(logits, clean) + self.entropy * pool.entropy(logits)
        supervised = labeled.cross_entropy(self.logits(self.perturbed(labeled, step), labeled.noise))
        return supervised + self.pool_weight(step) * unsupervised


class Consistency(Mlp):
    """A network whose answer must stay the same around each pool row, so that its borders avoid dense regions."""

    hidden: tuple[PositiveInt, ...] = (256, 128)
    steps: PositiveInt = 4000
    pool_batch: PositiveInt = 128
    learning_rate: PositiveFloat = 0.005
    dropout: float = Field(0.0, ge=0, lt=1)
    input_dropout: float = Field(0.0, ge=0, lt=1)
    noise: NonNegativeFloat = 0.9
    """The random move's length, in distances to the fifth neighbor."""
    push: NonNegativeFloat = 0.15
    """The adversarial move's length, in the same unit."""
    entropy: NonNegativeFloat = 0.1
    """The weight of the pool predictions' entropy."""
    ramp: float = Field(0.25, ge=0, le=1)
    """The share of the steps over which the pool's loss comes in."""
    sign_blind: bool | Literal["auto"] = "auto"
    """Treat x and -x alike. `auto` does so if the sign-blind kernel fits the labels better than the RBF one."""

    def is_sign_blind(self, data: Problem) -> bool:
        return ridge.trial(data).kernel == "sign-blind" if self.sign_blind == "auto" else self.sign_blind

    def trained(self, data: Problem, context: Context) -> ConsistencyNetwork:
        sign_blind, pool = self.is_sign_blind(data), data.pool.sample(POOL_ROWS)
        distance = neighbor_distance(pool, sign_blind)
        context.note(sign_blind=sign_blind, distance=distance)

        def build() -> ConsistencyNetwork:
            body = self.body(context.seed, normalize=True, sign_blind=sign_blind)
            weights = self.model_dump(include={"noise", "push", "entropy"})
            network = ConsistencyNetwork(body, data.classes, **weights, ramp=self.ramp * self.steps)
            network.unit.assign(distance)
            return network

        return train(build, self, context, x=data.x, y=data.y, pool=pool, kind=(sign_blind, data.classes))
