"""Distills a slow blend into one network (Hinton, Vinyals and Dean 2015)."""

from dataclasses import dataclass

import numpy as np
import tf_keras

from bbtf.data import Rows
from bbtf.models.taught import Lesson, Taught
from bbtf.training import Chain, Context, Problem, apply
from bbtf.zoo.auto import Auto
from bbtf.zoo.averaging import gain_over
from bbtf.zoo.cross_fit import features_of
from bbtf.zoo.fuse import fused
from bbtf.zoo.graph import follow
from bbtf.zoo.trial import Trial
from bbtf.zoo.views import COARSE, is_table, views

SLOW_WEIGHTS = 1_500_000
"""With more, a model can fall under 50,000 rows a second on two cores."""
SMALLER = 0.6
"""The share of those that the student's view may have."""
FEWEST_ROWS = 20_000
NETWORK = Taught(floor=1, warps=0, noise=0.2, entropy=0, learning_rate=0.008)
STRAYING = 2.0
"""How far from the blend a student may be, where one fold's models are at 1."""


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
    guesses = np.concatenate([probabilities(blend, rows) for rows in whole.pool.blocks(NETWORK.rows)])
    push = NETWORK.push * float(guesses.max(1).mean()) ** 2  # it steadies sure answers, but flattens unsure ones
    network = NETWORK.model_copy(update={"push": push, "precision": auto.precision})
    lesson = Lesson((), network.is_sign_blind(view), guesses)
    chain = view.chain + network.learn(view.subset(np.arange(0)), lesson, context)
    weights = trial.averaged.choice.class_weights
    together, alone = (((p * weights).argmax(1), p) for p in (wanted, *follow([chain], trial.spared, apply, {})))
    loss = gain_over(together, [alone], trial.metric)
    return Student(chain, float(np.mean(together[0] == alone[0])), loss) if loss <= STRAYING * gain else None


def probabilities(model: tf_keras.Model, rows: Rows) -> np.ndarray:
    return apply(model if rows.strings else lambda inputs: model(inputs["features"]), rows)
