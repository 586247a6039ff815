"""From training data and a job to one Keras model and its report."""

import json
import math
import time
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import tf_keras

from bbtf.data import TrainingData
from bbtf.data.names import listed
from bbtf.errors import InputError
from bbtf.evaluation.metrics import Metric, class_shares, positive_class
from bbtf.features.structure.graph import GRAPH_ROWS
from bbtf.features.view import WIDE
from bbtf.training import Context, Problem, Schedule, budget
from bbtf.training.packing import to_json
from bbtf.zoo.auto import Auto
from bbtf.zoo.averaging import spared_rows
from bbtf.zoo.cross_fit import fit_members
from bbtf.zoo.evidence import evidence
from bbtf.zoo.graph import assemble
from bbtf.zoo.job import Job
from bbtf.zoo.recipe import Recipe
from bbtf.zoo.student import student_of
from bbtf.zoo.trial import Trial, folds_of

THRESHOLDED = {"mcc": 0.6, "balanced_accuracy": 1.0, "auc": 1.0}
"""With no time for folds to set a threshold, a class is weighted by its share to minus this power."""
CLASS_ROWS, RARE_ROWS = 30, 500
"""What the folds hold out of each class at least: for accuracy, and for the metrics that a rare class can sway."""
LIMIT_USED = 0.97
EVIDENCE_SECONDS = 4.5
"""For the estimate and the figures, and for saving a model of several folds."""


def metric_for(job: Job, data: TrainingData) -> Metric:
    positive, labels = positive_class(data.classes, job.positive), listed(data.classes, 20)
    if job.metric == "map" and data.labeled.groups is None:
        raise InputError("the metric map ranks rows within groups: name their column with --group")
    if positive is None and (job.metric == "map" or job.positive is not None):
        raise InputError(f"--positive must name the class that the metric map ranks first, one of {labels}")
    return Metric(job.metric, positive)


def timed(job: Job, context: Context, start: float | None = None) -> Context:
    """The job's limit runs from `start`, by default now, unless `context` already has a deadline."""
    if job.counts is not None:
        return replace(context, deadline=None, counts=job.counts)
    if job.time_limit and context.deadline is None:
        return replace(context, deadline=(start or time.monotonic()) + LIMIT_USED * job.time_limit)
    return context


def held_share(job: Job, data: TrainingData) -> float:
    """Of the labeled rows, what the folds must hold out. A group counts as one row."""
    auto, groups = job.recipe.classifier, data.labeled.groups
    if not (isinstance(auto, Auto) and auto.held_out) or data.labeled.times is not None:
        return 1
    rows = pd.DataFrame({"y": data.y, "group": np.arange(len(data.y)) if groups is None else groups})
    rarest, wanted = rows.groupby("y").group.nunique().min(), CLASS_ROWS if job.metric == "accuracy" else RARE_ROWS
    return float(min(1, max(auto.held_out / rows.group.nunique(), wanted / rarest)))


def least_seconds(recipe: Recipe, data: TrainingData, folds: int, compared: bool, context: Context) -> float:
    """About what folds need to be worth their while. With less, one model on all rows is better."""
    width, turns = math.prod(data.schema.shape) + 10 * len(data.schema.strings), -(-folds // context.threads)
    labeled, pool = len(data.y) / 1000, min(len(data.pool), GRAPH_ROWS) / 10_000
    each = 1 + labeled * (0.3 + width / 2000)
    if recipe.classifier.chooses or compared or any(isinstance(step, Schedule) for step in recipe.steps):
        each += 6 + 6 * min(labeled, 2) + pool * (0.4 if width <= WIDE else 2.2)
    return EVIDENCE_SECONDS + 3 + turns * recipe.members * each


def fit(job: Job, data: TrainingData, context: Context) -> tuple[tf_keras.Model, dict[str, Any]]:
    """Uses folds where something has to be chosen or estimated; otherwise fits the recipe once, on all rows.

    The job's seed, metric and counts replace those of `context`.
    """
    start, recipe = time.perf_counter(), job.recipe
    context = timed(job, replace(context, seed=int(job.seed), metric=metric_for(job, data)))
    report: dict[str, Any] = {"model": job.model, "metric": job.metric}
    report |= {"estimate": None, "supervised": None, "unlabeled_gain": None}
    report |= {"classes": list(data.classes), "labeled_rows": len(data.y), "unlabeled_rows": len(data.pool)}

    judged = recipe.classifier.chooses or job.estimate
    folded, compared = judged or job.metric in THRESHOLDED, judged and len(data.pool) > 0
    share = held_share(job, data)
    if folded and context.limited:
        least = least_seconds(recipe, data, max(2, math.ceil(share * recipe.folds)), compared, context)
        folded = bool(budget.decide(context, lambda left: left > least))
        report["hurried"] = not folded
    if folded:
        averaged = recipe.classifier.chooses and data.labeled.times is None
        spared = spared_rows(data, context.seed) if averaged and job.metric != "map" else np.arange(0)
        whole, folds = Problem.of(data, context.seed, spared), folds_of(data, recipe.folds, context.seed, share)
        own = context.share(1 if averaged else 0.7, spare=EVIDENCE_SECONDS)
        trial = Trial.run(recipe, data, whole, folds, own, compared, spared)
        members = trial.final_members(data, whole, context.share(1, spare=EVIDENCE_SECONDS))
        choice = trial.averaged.choice
        model = assemble(data.schema, members, choice.blend, choice.class_weights)
        student = student_of(model, trial, whole, context.within("student"))
        report |= evidence(trial, data, student, context)
        if student:
            model = assemble(data.schema, {"student": [student.chain]}, None, choice.class_weights)
    else:
        members = fit_members(recipe, Problem.of(data, context.seed), context.share(1, spare=0.3), alone=True)
        shares = class_shares(data.y, len(data.classes))
        model = assemble(data.schema, members, None, shares ** -THRESHOLDED.get(job.metric, 0.0))
    report |= {"seconds": round(time.perf_counter() - start, 1), "steps": dict(sorted(context.notes.items()))}
    return model, json.loads(to_json(report))
