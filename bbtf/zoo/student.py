"""Distills a slow blend into one network (Hinton, Vinyals and Dean 2015)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras

from bbtf import layers
from bbtf.data import Rows
from bbtf.features.structure.neighbors import neighbor_distance
from bbtf.models.network import Network
from bbtf.training import Batch, Chain, Context, Problem, Schedule, apply, ridge, train
from bbtf.zoo.auto import Auto
from bbtf.zoo.averaging import gain_over
from bbtf.zoo.cross_fit import features_of
from bbtf.zoo.fuse import fused
from bbtf.zoo.graph import follow
from bbtf.zoo.trial import Trial
from bbtf.zoo.views import COARSE, is_table, views

SLOW_WEIGHTS = 1_500_000
"""With more, a model answers under about 50,000 rows a second on two cores."""
SMALLER = 0.6
"""The share of those that the student's view may have."""
FEWEST_ROWS, MOST_ROWS = 20_000, 60_000
HIDDEN, NOISE = (256, 128), 0.3
SCHEDULE = Schedule(steps=3000, pool_batch=256, learning_rate=0.012, weight_decay=0.05)
STRAYING = 2.0
"""How far from the blend a student may be, where one fold's models are at 1."""


class StudentNetwork(Network):
    """A pool row ends with the probabilities that it must get, when it is moved by `noise`."""

    def __init__(self, body: layers.Mlp, classes: int, *, noise: float, **kwargs: Any) -> None:
        super().__init__(body, classes, **kwargs)
        self.noise = noise

    def objective(self, labeled: Batch, pool: Batch, step: tf.Tensor) -> tf.Tensor:
        x, wanted = pool.x[:, : -self.classes], pool.x[:, -self.classes :]
        return pool.cross_entropy(self.logits(pool.noise.jitter(x, self.noise)), wanted)


@dataclass(frozen=True)
class Student:
    chain: Chain
    agreement: float
    """The share of the spared rows on which it chooses the blend's class."""
    loss: float
    """What it scores below the blend there, if the blend's probabilities are right."""


def student_of(blend: tf_keras.Model, trial: Trial, whole: Problem, context: Context) -> Student | None:
    """None unless the blend is slow, the pool can show all that it knows, and the copy turns out close."""
    auto, gain = trial.recipe.classifier, trial.averaged.gain
    if not (isinstance(auto, Auto) and auto.student) or context.limited or trial.fell_back or not gain:
        return None
    if blend.count_params() < SLOW_WEIGHTS or len(whole.pool) < FEWEST_ROWS:
        return None
    wanted = probabilities(blend, trial.spared)
    if np.any(wanted.mean(0) < trial.answers.probabilities.mean(0) / 2):
        return None
    encoded = features_of(trial.recipe, whole, context)
    if is_table(encoded):
        return None

    _, view = views(encoded, context, (COARSE,))
    if sum(layer.count_params() for layer in set(fused([view.chain])[view.chain])) > SMALLER * blend.count_params():
        return None
    x, sign_blind = view.pool.sample(MOST_ROWS), ridge.trial(view).kernel == "sign-blind"
    taught = np.concatenate([probabilities(blend, rows) for rows in whole.pool.blocks(len(x))])
    noise = NOISE * neighbor_distance(x, sign_blind)

    def build() -> StudentNetwork:
        body = layers.Mlp(HIDDEN, normalize=True, sign_blind=sign_blind, seed=context.seed)
        return StudentNetwork(body, whole.classes, noise=noise)

    schedule = SCHEDULE.model_copy(update={"precision": auto.precision})
    network = train(build, schedule, context, x=x[:0], y=whole.y[:0], pool=np.hstack([x, taught]))
    chain, weights = (*view.chain, network.body, network.head), trial.averaged.choice.class_weights
    together, alone = (((p * weights).argmax(1), p) for p in (wanted, *follow([chain], trial.spared, apply, {})))
    loss = gain_over(together, [alone], trial.metric)
    return Student(chain, float(np.mean(together[0] == alone[0])), loss) if loss <= STRAYING * gain else None


def probabilities(model: tf_keras.Model, rows: Rows) -> np.ndarray:
    return apply(model if rows.strings else lambda inputs: model(inputs["features"]), rows)
