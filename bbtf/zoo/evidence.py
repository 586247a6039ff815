"""The part of report.json that comes from held-out folds."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import log_softmax

from bbtf.data import Rows, TrainingData
from bbtf.evaluation import diagnostics
from bbtf.evaluation.intervals import estimate, paired_gain, raised
from bbtf.evaluation.metrics import Answers
from bbtf.features.select import explained_shares
from bbtf.layers.decision import FLOOR
from bbtf.training import Context, apply
from bbtf.zoo.graph import follow
from bbtf.zoo.student import Student
from bbtf.zoo.trial import Trial

MAP_ROWS, POOL_ROWS, SHUFFLED_ROWS, SHUFFLED_COLUMNS = 250, 2000, 300, 30
MAP_AXES = 20


def evidence(trial: Trial, data: TrainingData, student: Student | None, context: Context) -> dict[str, Any]:
    answers, rival, metric, seed = trial.answers, trial.rival_answers, context.metric, context.seed
    pool = trial.shift and trial.shift | pool_labels(trial, data, context)
    own, other = trial.averaged.gain - (student.loss if student else 0), trial.rival_gain
    found: dict[str, Any] = {"estimate": raised(estimate(answers, metric, seed), own), "averaging_gain": own}
    if rival:
        found |= {
            "supervised": raised(estimate(rival, metric, seed), other),
            "unlabeled_gain": raised(paired_gain(answers, rival, metric, seed), own - other),
        }
    elif trial.recipe.classifier.chooses and not len(data.pool):
        found["supervised"] = found["estimate"]
    ids = data.labeled.ids
    return found | {
        "scored_rows": len(answers.y),
        "chance": _number(metric(guesses(answers))),
        "fell_back": trial.fell_back,
        "student_agreement": student and student.agreement,
        "candidates": [
            {"name": name, "weight": weight, "score": _number(metric(trial.held.answers(log_p[None], metric)))}
            for name, log_p, weight in zip(trial.members, trial.log_p, trial.choice.blend.weights, strict=True)
        ],
        "confusion": answers.confusion(),
        "calibration": diagnostics.reliability(answers),
        "suspects": [
            {
                "row": trial.held.rows[k] + 1,
                "id": None if ids is None else str(ids[trial.held.rows[k]]),
                "label": data.classes[answers.y[k]],
                "predicted": data.classes[answers.predicted[k]],
                "probability": answers.probabilities[k, answers.y[k]],
            }
            for k in diagnostics.suspects(answers)
        ],
        "map": representations(trial, data, context),
        "columns": column_losses(trial, data, context),
        "pool": pool,
    }


def guesses(answers: Answers) -> Answers:
    """Always the most common class, and the rows of a group in random order."""
    noise = np.random.default_rng(0).random(answers.probabilities.shape) * (answers.groups is not None)
    return replace(answers, predicted=np.full_like(answers.y, np.bincount(answers.y).argmax()), probabilities=noise)


def _number(value: float) -> float | None:
    return None if np.isnan(value) else value


def fold_log_p(trial: Trial, fold: int, rows: Rows) -> np.ndarray:
    """The blend of one fold's models."""
    scores, done, copies = trial.choice.blend.bias, {}, trial.recipe.members  # type: ignore[var-annotated]
    for chains, weight in zip(trial.members.values(), trial.choice.blend.weights, strict=True):
        if weight:
            outputs = follow(chains[fold * copies : (fold + 1) * copies], rows, apply, done)
            scores = scores + weight * np.log(np.mean(outputs, axis=0) + FLOOR)
    return log_softmax(scores, axis=1)


def representations(trial: Trial, data: TrainingData, context: Context) -> dict[str, Any]:
    """The last fold's held-out rows, then pool rows with the class -1, in the leading axes of each side's embedding."""
    fold, rng = trial.held.fold.max(), context.rng()
    held = rng.permutation(trial.held.rows[trial.held.fold == fold])[:MAP_ROWS]
    extra = np.sort(rng.choice(len(data.pool), min(MAP_ROWS - len(held), len(data.pool)), replace=False))
    sides = {"model": list(trial.members.values())[trial.choice.blend.weights.argmax()]}
    if trial.rival:
        likelihoods = {
            name: log_p[np.arange(len(log_p)), trial.held.y].sum() for name, log_p in trial.rival.log_p.items()
        }
        sides["supervised"] = trial.rival.members[max(likelihoods, key=likelihoods.__getitem__)]
    found: dict[str, Any] = {"y": np.r_[data.y[held], np.full(len(extra), -1)]}
    for name, chains in sides.items():
        body = chains[fold * len(chains) // (fold + 1)][:-1]
        x = np.concatenate(
            [follow([body], rows, apply, {})[0] for rows in (data.labeled[held], data.pool[extra]) if len(rows)]
        )
        x = (x - x.mean(0)).astype(np.float64).reshape(len(x), -1)
        lengths, axes = np.linalg.eigh(x @ x.T)
        found[name] = (100 * axes * np.sqrt(np.abs(lengths) / (lengths[-1] + 1e-30)))[:, -MAP_AXES:].round(2)
    return found


def pool_labels(trial: Trial, data: TrainingData, context: Context) -> dict[str, Any]:
    """Whether the model's labels for the pool have lost a class."""
    rng = context.rng()
    sample = data.pool[np.sort(rng.choice(len(data.pool), min(POOL_ROWS, len(data.pool)), replace=False))]
    chosen = (np.exp(fold_log_p(trial, 0, sample)) * trial.choice.class_weights).argmax(1)
    histogram = np.bincount(chosen, minlength=len(data.classes))
    expected = np.bincount((trial.rival_answers or trial.answers).predicted, minlength=len(data.classes))
    return {
        "histogram": histogram,
        "starved": [data.classes[k] for k in diagnostics.starved(expected, histogram)],
    }


def column_losses(trial: Trial, data: TrainingData, context: Context) -> list[dict[str, Any]]:
    """The log-loss that shuffling a named column adds on held-out rows. Of many numeric columns, the likeliest."""
    schema, rng = data.schema, context.rng()
    if schema.numbers is None and not schema.strings:
        return []
    numbers = np.argsort(-explained_shares(np.nan_to_num(data.labeled.features[:5000]), data.y[:5000]), kind="stable")
    columns: dict[str, int | str] = {column.name: column.input for column in schema.strings[:SHUFFLED_COLUMNS]}
    columns |= {schema.numbers[k]: k for k in numbers[:SHUFFLED_COLUMNS] if schema.numbers}
    losses, scored = np.zeros(len(columns) + 1), 0
    for fold in np.unique(trial.held.fold):
        held = rng.permutation(trial.held.rows[trial.held.fold == fold])[:SHUFFLED_ROWS]
        copies, order = data.labeled[np.tile(held, len(losses))], rng.permutation(len(held))
        for k, place in enumerate(columns.values(), start=1):
            values = copies.strings[place] if isinstance(place, str) else copies.features[:, place]
            values[k * len(held) : (k + 1) * len(held)] = values[order]
        log_p = fold_log_p(trial, fold, copies).reshape(len(losses), len(held), -1)
        losses -= log_p[:, np.arange(len(held)), data.y[held]].sum(1)
        if (scored := scored + len(held)) >= SHUFFLED_ROWS:
            break
    added = [
        {"name": name, "loss": loss} for name, loss in zip(columns, (losses[1:] - losses[0]) / scored, strict=True)
    ]
    return sorted(added, key=lambda column: -column["loss"])
