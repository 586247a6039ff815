"""Self-training in whole rounds: label the pool, train a new network on those labels, and repeat."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np
import tensorflow as tf
from pydantic import Field, PositiveInt

from bbtf.models.label_history import LabelHistory
from bbtf.models.pseudo_label import PseudoLabel, PseudoLabelNetwork
from bbtf.training import POOL_ROWS, Batch, Context, Problem, apply, train


class Student(PseudoLabelNetwork):
    """Learns fixed labels for the pool, which come as the last columns of its rows: one-hot, times their weight."""

    batch_statistics = False

    def pool_weight(self, step: tf.Tensor) -> tf.Tensor:
        return tf.constant(1.0)

    def pool_loss(self, pool: Batch, step: tf.Tensor) -> tf.Tensor:
        return self.class_loss(replace(pool, x=pool.x[:, : -self.classes]), pool.x[:, -self.classes :])


def labels_with_floor(probabilities: np.ndarray, minimum: np.ndarray) -> np.ndarray:
    """The likeliest classes, except that a class with under `minimum` rows takes its likeliest ones."""
    labels = probabilities.argmax(1)
    for short in np.flatnonzero(np.bincount(labels, minlength=len(minimum)) < minimum):
        labels[np.argsort(-probabilities[:, short])[: minimum[short]]] = short
    return labels


class SelfTraining(PseudoLabel):
    """Trains on the labeled rows, then in rounds on the last network's labels for the pool too, until they settle."""

    method: ClassVar[type[PseudoLabelNetwork]] = Student
    steps: PositiveInt = 1000
    """Updates in a round."""
    rounds: PositiveInt = 6
    """Rounds with the pool, at most."""
    settled: float = Field(0.005, ge=0, le=1)
    """Stop after the ramp, once a round changes under this share of the pool's labels."""
    equal_rows: bool = False
    """In place of `alpha`, give each pool row the weight of a labeled row."""
    ramp_start: float = Field(0.0, ge=0, le=1)
    """The share of the rounds up to which the pool's weight is 0."""
    ramp_end: float = Field(0.3, ge=0, le=1)
    """The share of the rounds at which it reaches `alpha`. At 0 there is no ramp."""

    def weight(self, round_: int, pool_rows: int, labeled_rows: int) -> float:
        start, end = self.ramp_start * self.rounds, self.ramp_end * self.rounds
        full = pool_rows / labeled_rows if self.equal_rows else self.alpha
        return full * float(np.clip((round_ - start) / max(end - start, 1), 0, 1))

    def networks(self, data: Problem, context: Context) -> Iterator[PseudoLabelNetwork]:
        """Each round's network, starting with the one that has seen the labeled rows alone."""
        pool, history = data.pool.sample(POOL_ROWS), LabelHistory(context, self.threshold)
        targets, kind_of_rounds = np.zeros((len(pool), data.classes), np.float32), object()
        for round_ in range(self.rounds + 1):
            round_context = context.within(f"round {round_}").reseeded(round_).share(1 / (self.rounds + 1 - round_))
            with_targets = np.hstack([pool, self.weight(round_, len(pool), len(data.y)) * targets])
            build = partial(self.network, data, round_context, pool)
            network = train(build, self, round_context, x=data.x, y=data.y, pool=with_targets, kind=kind_of_rounds)
            yield network
            probabilities = apply(network, pool)
            passed = history.add((round_ + 1) * self.steps, probabilities)
            ramped = round_ >= max(self.ramp_end * self.rounds, 1)
            if not passed.any() or (ramped and history.records[-1]["flip_rate"] < self.settled):
                break
            if round_ == 0:
                minimum = (self.floor * probabilities.sum(0)).astype(int)
            labels = labels_with_floor(probabilities, minimum)
            targets = np.eye(data.classes, dtype=np.float32)[labels] * passed[:, None]
        history.warn_if_unused()

    def trained(self, data: Problem, context: Context) -> PseudoLabelNetwork:
        return deque(self.networks(data, context), maxlen=1).pop()
