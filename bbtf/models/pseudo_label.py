"""Pseudo-labels, recomputed at every step and brought in by a ramp (Lee 2013)."""

from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
import tensorflow as tf
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from bbtf import layers
from bbtf.features.structure.neighbors import neighbor_distance
from bbtf.layers.replicas import column_sums, running_weight
from bbtf.models.label_history import WATCHED_ROWS, LabelHistory
from bbtf.models.network import Mlp, Network
from bbtf.training import POOL_ROWS, Batch, Context, Problem, apply, train

Link = Literal["softmax", "sigmoid"]
HISTORY_POINTS = 20
"""How often in a run the pseudo-labels are noted."""
MOMENTUM = 0.95
"""The weight of the past in the running average of the classes' shares."""
LIFT_RATE = 0.1
"""How fast a class's logit is lifted, for a shortfall of its whole share."""


class PseudoLabelNetwork(Network):
    """The labeled rows' loss, plus a weight times the pool rows' loss against their own likeliest classes.

    A pseudo-label comes from a clean pass, and is learned under dropout and noise.

    Args:
        body: The hidden layers.
        classes: The number of classes.
        alpha: The pool's weight at the end of the ramp.
        ramp_start: The update up to which that weight is 0.
        ramp_end: The update at which it reaches `alpha`.
        noise: The length of a Gaussian move that is added to each row in training.
        threshold: A pool row counts if its likeliest class has at least this probability.
        floor: A class is favored while its share of the pseudo-labels is under this fraction of its mean probability in
            the pool when the ramp started. At 0, a rare class that overlaps a common one can vanish.
        link: `sigmoid` trains each class against the rest, as Lee does. Predictions are a softmax either way.
    """

    batch_statistics = True

    def __init__(
        self,
        body: layers.Mlp,
        classes: int,
        *,
        alpha: float = 3.0,
        ramp_start: float = 200,
        ramp_end: float = 1200,
        noise: float = 0.0,
        threshold: float = 0.0,
        floor: float = 0.75,
        link: Link = "softmax",
        **kwargs: Any,
    ) -> None:
        super().__init__(body, classes, **kwargs)
        self.alpha, self.ramp_start, self.ramp_end, self.noise = alpha, ramp_start, ramp_end, noise
        self.threshold, self.floor, self.link = threshold, floor, link
        self.first_shares = running_weight(self, "first_shares", classes, "zeros")
        self.lift = running_weight(self, "lift", classes, "zeros")

    def pool_weight(self, step: tf.Tensor) -> tf.Tensor:
        return self.alpha * tf.clip_by_value((step - self.ramp_start) / max(self.ramp_end - self.ramp_start, 1), 0, 1)

    def noisy_logits(self, batch: Batch) -> tf.Tensor:
        return self.logits(batch.noise.jitter(batch.x, self.noise) if self.noise else batch.x, batch.noise)

    def class_loss(self, batch: Batch, targets: tf.Tensor) -> tf.Tensor:
        """Against one-hot rows, each times its weight. A row of zeros doesn't count."""
        logits = self.noisy_logits(batch)
        if self.link == "softmax":
            return batch.cross_entropy(logits, targets)
        weights = tf.reduce_sum(targets, axis=1, keepdims=True)
        return batch.mean(weights * tf.nn.sigmoid_cross_entropy_with_logits(tf.sign(targets), logits))

    def confident(self, logits: tf.Tensor) -> tf.Tensor:
        """A column with 1 for each row that passes the threshold, and 0 for the others."""
        return tf.cast(tf.reduce_max(tf.nn.softmax(logits), axis=1, keepdims=True) >= self.threshold, tf.float32)

    def update_lift(self, labels: tf.Tensor, logits: tf.Tensor, pool: Batch, step: tf.Tensor) -> None:
        """Tracks the classes' shares until the ramp starts. Then it raises the logits of those that fall short."""
        if self.floor:
            first, early = self.first_shares, step <= self.ramp_start
            shares = column_sums(tf.where(early, tf.nn.softmax(tf.stop_gradient(logits)), labels)) / pool.size
            shortfall = (self.floor * first * tf.reduce_sum(shares) - shares) / (first + 1 / pool.size)
            self.lift.assign(tf.where(early, 0.0, tf.nn.relu(self.lift + LIFT_RATE * shortfall)))
            first.assign(tf.where(early, MOMENTUM * first + (1 - MOMENTUM) * shares, first))

    def pool_loss(self, pool: Batch, step: tf.Tensor) -> tf.Tensor:
        logits = tf.stop_gradient(self.logits(pool.x))
        labels = tf.one_hot(tf.argmax(logits + self.lift, axis=1), self.classes)
        self.update_lift(labels, logits, pool, step)
        return self.class_loss(pool, labels * self.confident(logits))

    def objective(self, labeled: Batch, pool: Batch, step: tf.Tensor) -> tf.Tensor:
        supervised = self.class_loss(labeled, tf.one_hot(labeled.y, self.classes))
        return supervised + self.pool_weight(step) * self.pool_loss(pool, step)


class PseudoLabel(Mlp):
    """A network that also learns its own answers for the pool, with a weight that rises as they get better."""

    method: ClassVar[type[PseudoLabelNetwork]] = PseudoLabelNetwork
    hidden: tuple[PositiveInt, ...] = (256, 128)
    steps: PositiveInt = 4000
    learning_rate: PositiveFloat = 0.004
    weight_decay: NonNegativeFloat = 0.3
    dropout: float = Field(0.05, ge=0, lt=1)
    input_dropout: float = Field(0.0, ge=0, lt=1)
    noise: NonNegativeFloat = 1.0
    """The length of the Gaussian input noise, in distances to the fifth neighbor. Lee has dropout alone."""
    alpha: NonNegativeFloat = 3.0
    """The weight of the pool's loss at the end of the ramp."""
    ramp_start: float = Field(0.06, ge=0, le=1)
    """The share of the steps up to which that weight is 0."""
    ramp_end: float = Field(0.4, ge=0, le=1)
    """The share of the steps at which it reaches `alpha`."""
    threshold: float = Field(0.0, ge=0)
    """The confidence that a pool row needs to count. Lee has none."""
    floor: float = Field(0.75, ge=0, le=1)
    """A class keeps this fraction of its share of the pool, as the network saw it before the ramp. Lee has none."""
    link: Link = "softmax"
    """`sigmoid` trains each class against the rest, as Lee does."""

    def network(self, data: Problem, context: Context, pool: np.ndarray) -> PseudoLabelNetwork:
        options: dict[str, Any] = self.model_dump(include={"alpha", "threshold", "floor", "link"}) | {
            "ramp_start": self.ramp_start * self.steps,
            "ramp_end": self.ramp_end * self.steps,
            "noise": self.noise and self.noise * neighbor_distance(pool, sign_blind=False),
        }
        return self.method(self.body(context.seed), data.classes, **options)

    def trained(self, data: Problem, context: Context) -> PseudoLabelNetwork:
        pool, history = data.pool.sample(POOL_ROWS), LabelHistory(context, self.threshold)

        def watch(network: PseudoLabelNetwork, step: int) -> None:
            history.add(step, apply(network, pool[:WATCHED_ROWS]))

        build, every = partial(self.network, data, context, pool), min(max(self.steps // HISTORY_POINTS, 1), 1000)
        network = train(build, self, context, x=data.x, y=data.y, pool=pool, watch=watch, every=every)
        history.warn_if_unused()
        return network
