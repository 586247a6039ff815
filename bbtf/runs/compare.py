"""Recipes on the same folds."""

import itertools
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bbtf.auto import Training
from bbtf.auto.blend import blend
from bbtf.auto.plan import plan
from bbtf.auto.policy import policy_of
from bbtf.clock import Clock
from bbtf.errors import InputError
from bbtf.evaluation.folds import spread_evenly
from bbtf.evaluation.intervals import estimate
from bbtf.models import Mlp
from bbtf.recipe import Recipe
from bbtf.training import Context, Problem
from bbtf.training.packing import to_json
from bbtf.validation.splits import Splits

FEW_ROWS = 16


def grid(
    recipes: Mapping[str, Recipe], fixed: Mapping[str, Any], sweeps: Mapping[str, Sequence[Any]]
) -> dict[str, Recipe]:
    """Each recipe with every combination of the swept settings that it has, by a name that shows them."""
    for key in (*fixed, *sweeps):
        if not any(recipe.has(key) for recipe in recipes.values()):
            raise InputError(f"unknown setting {key!r}: none of {', '.join(recipes)} has it")
    entries = {}
    for name, recipe in recipes.items():
        base = recipe.with_settings({key: value for key, value in fixed.items() if recipe.has(key)})
        keys = [key for key in sweeps if recipe.has(key)]
        for values in itertools.product(*(sweeps[key] for key in keys)):
            shown = [
                f"{key}={json.dumps(value, separators=(',', ':')).strip(chr(34))}"
                for key, value in zip(keys, values, strict=True)
            ]
            entries[" ".join([name, *shown])] = base.with_settings(dict(zip(keys, values, strict=True)))
    return entries


def measure(recipe: Recipe, training: Training, splits: Splits, labels: int | None = None) -> dict[str, Any]:
    """The held-out score, with at most `labels` rows to fit on in each fold."""
    context, clock, facts = replace(training.context, notes={}), Clock(), training.facts
    if labels:
        y, seed = splits.data.y, context.seed
        splits = replace(
            splits, folds=[(train[spread_evenly(y[train], labels, seed)], held) for train, held in splits.folds]
        )
    # Refitting is the plan with no averaging gain, so every entry is scored on held-out rows alone.
    own = replace(plan(recipe, replace(facts, labeled=labels or facts.labeled), math.inf), refit=True, estimate=False)
    answers = blend(own, replace(splits), policy_of(recipe), context).model.answers
    found = {
        "score": estimate(answers, context.metric, context.seed),
        "labels": round(float(np.mean([len(train) for train, _ in splits.folds]))),
        "seconds": round(clock.elapsed(), 1),
        "steps": dict(sorted(context.notes.items())),
    }
    return dict(json.loads(to_json(found)))


def few_rows_loss(recipe: Recipe, whole: Problem, context: Context) -> float | None:
    """The loss that the network reaches on a few rows with no regularization. Far from 0, something is wrong."""
    if not isinstance(recipe.classifier, Mlp):
        return None
    few = recipe.fit_features(replace(whole), context).subset(spread_evenly(whole.y, FEW_ROWS, context.seed))
    shape = recipe.classifier.model_dump(include={"hidden", "activation", "optimizer", "learning_rate"})
    fitted = few.after(
        Mlp(**shape, dropout=0, input_dropout=0, weight_decay=0, steps=2000, decay="none"), context=context
    )
    return float(-np.mean(np.log(fitted.x[np.arange(len(few.y)), few.y] + 1e-12)))
