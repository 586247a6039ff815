"""Distills a slow blend into one network (Hinton, Vinyals and Dean 2015)."""

from dataclasses import dataclass

import numpy as np
import tf_keras

from bbtf import features as f
from bbtf.auto.blend import Blend
from bbtf.auto.candidates import ENERGIES
from bbtf.auto.policy import Policy
from bbtf.data import Rows
from bbtf.graph import follow, fused
from bbtf.models.taught import Guidance, Taught
from bbtf.recipe import Recipe
from bbtf.training import Chain, Context, apply
from bbtf.validation.averaging import gain_over
from bbtf.validation.splits import Splits

NETWORK = Taught(floor=1, warps=0, noise=0.2, entropy=0, learning_rate=0.008)


@dataclass(frozen=True)
class Student:
    """A `chain` that copies the blend. On the spared rows: their `agreement`, and the score that it would `lose`."""

    chain: Chain
    agreement: float
    lose: float


def distill(
    teacher: tf_keras.Model, blend: Blend, recipe: Recipe, splits: Splits, policy: Policy, context: Context
) -> Student | None:
    """None unless the blend is slow, the pool can show all that it knows, and the copy turns out close."""
    spared, whole = splits.data.pool[splits.spared], splits.problem(None, True)
    if blend.fell_back or not (blend.model.gain and len(spared)) or teacher.count_params() < policy.slow_weights:
        return None
    wanted = probabilities(teacher, spared)
    if np.any(wanted.mean(0) < blend.model.answers.probabilities.mean(0) / 2):  # the pool lacks some class
        return None
    view = recipe.fit_features(whole, context)
    energies = ENERGIES[: int(view.width > policy.table_columns and len(view.pool) >= policy.energies_rows[0])]
    view = view.after(f.BestView(energies=energies), f.EvenEnergies(), context=context)
    weights = sum(layer.count_params() for layer in set(fused([view.chain])[view.chain]))
    if weights > policy.student_share * teacher.count_params():
        return None

    guesses = np.concatenate([probabilities(teacher, rows) for rows in whole.pool.blocks(NETWORK.rows)])
    push = NETWORK.push * float(guesses.max(1).mean()) ** 2  # it steadies sure answers, but flattens unsure ones
    network = NETWORK.model_copy(update={"push": push, "precision": policy.precision})
    guidance = Guidance((), network.is_sign_blind(view), guesses)
    chain = view.chain + network.learn(view.subset(np.arange(0)), guidance, context)
    favored = blend.model.choice.class_weights
    original, copy = (((p * favored).argmax(1), p) for p in (wanted, *follow([chain], spared, apply, {})))
    student = Student(chain, float(np.mean(original[0] == copy[0])), gain_over(original, [copy], context.metric))
    return student if student.lose <= policy.student_loss * blend.model.gain else None


def probabilities(model: tf_keras.Model, rows: Rows) -> np.ndarray:
    return apply(model if rows.strings else lambda inputs: model(inputs["features"]), rows)
