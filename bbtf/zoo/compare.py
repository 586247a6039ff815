"""Recipes on the same folds."""

import itertools
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bbtf.data import TrainingData
from bbtf.errors import InputError
from bbtf.evaluation.folds import Fold, spread_evenly
from bbtf.evaluation.intervals import estimate
from bbtf.models import Mlp
from bbtf.training import Context, Problem
from bbtf.training.packing import to_json
from bbtf.zoo.cross_fit import features_of
from bbtf.zoo.recipe import Recipe
from bbtf.zoo.trial import Trial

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


def measure(
    recipe: Recipe, data: TrainingData, whole: Problem, folds: list[Fold], context: Context, labels: int | None = None
) -> dict[str, Any]:
    """The held-out score, with at most `labels` rows to fit on in each fold. `whole` keeps the pool's fitted steps."""
    if labels:
        folds = [(train[spread_evenly(data.y[train], labels, context.seed)], held) for train, held in folds]
        whole = replace(whole, labeled=labels)
    start, context = time.perf_counter(), replace(context, notes={})
    trial = Trial.run(recipe, data, whole, folds, context, compared=False)
    found = {
        "score": estimate(trial.answers, context.metric, context.seed),
        "labels": round(float(np.mean([len(train) for train, _ in folds]))),
        "seconds": round(time.perf_counter() - start, 1),
        "steps": dict(sorted(context.notes.items())),
    }
    return dict(json.loads(to_json(found)))


def few_rows_loss(recipe: Recipe, whole: Problem, context: Context) -> float | None:
    """The loss that the network reaches on a few rows with no regularization. Far from 0, something is wrong."""
    if not isinstance(recipe.classifier, Mlp):
        return None
    few = features_of(recipe, whole, context).subset(spread_evenly(whole.y, FEW_ROWS, context.seed))
    shape = recipe.classifier.model_dump(include={"hidden", "activation", "optimizer", "learning_rate"})
    fitted = few.after(
        Mlp(**shape, dropout=0, input_dropout=0, weight_decay=0, steps=2000, decay="none"), context=context
    )
    return float(-np.mean(np.log(fitted.x[np.arange(len(few.y)), few.y] + 1e-12)))
