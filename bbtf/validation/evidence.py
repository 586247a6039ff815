"""The parts of report.json that describe the held-out rows."""

import base64
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf

from bbtf.data import Rows, Schema, TrainingData
from bbtf.data.schema import IMAGE
from bbtf.evaluation import diagnostics
from bbtf.evaluation.metrics import Answers
from bbtf.evaluation.out_of_fold import Choice, OutOfFold
from bbtf.features.pretrained import encodable
from bbtf.features.select import explained_shares
from bbtf.graph import follow
from bbtf.layers.inputs.images import decoded, resized
from bbtf.training import Context, Pool, apply
from bbtf.validation.cross_fit import Fits

MAP_ROWS, POOL_ROWS, SHUFFLED_ROWS, SHUFFLED_COLUMNS = 250, 1000, 300, 30
MAP_AXES = 20
SHOWN_CHARACTERS, SHOWN_PIXELS = 200, 96


@dataclass(frozen=True)
class Folds:
    """The `fits`, their `log_p` for the `held` rows, the `choice` among them, and its out-of-fold `answers`."""

    fits: Fits
    held: OutOfFold
    log_p: np.ndarray
    choice: Choice
    answers: Answers

    def answer(self, fold: int, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The classes and probabilities from one fold's models."""
        return self.choice.answer(self.fits.log_p(fold, rows, self.choice.blend.weights))


def summary(folds: Folds, scored: np.ndarray, data: TrainingData, context: Context) -> dict[str, Any]:
    answers, rows, ids = folds.answers, folds.held.rows, data.labeled.ids

    def score(answers: Answers) -> float | None:
        return None if np.isnan(value := context.metric(answers[scored])) else value

    alone = (folds.held.alone(log_p, context.metric) for log_p in folds.log_p)
    return {
        "chance": score(guesses(answers)),
        "candidates": [
            {"name": candidate.name, "weight": weight, "score": score(own)}
            for candidate, weight, own in zip(folds.fits.candidates, folds.choice.blend.weights, alone, strict=True)
        ],
        "confusion": answers[scored].confusion(),
        "calibration": diagnostics.reliability(answers),
        "suspects": [
            {
                "row": rows[k] + 1,
                "id": None if ids is None else str(ids[rows[k]]),
                "label": data.classes[answers.y[k]],
                "predicted": data.classes[answers.predicted[k]],
                "probability": answers.probabilities[k, answers.y[k]],
                **shown(data.labeled[rows[k : k + 1]], data.schema),
            }
            for k in diagnostics.suspects(answers)
        ],
    }


def guesses(answers: Answers) -> Answers:
    """Always the most common class, and the rows of a group in random order."""
    noise = np.random.default_rng(0).random(answers.probabilities.shape) * (answers.groups is not None)
    return replace(answers, predicted=np.full_like(answers.y, np.bincount(answers.y).argmax()), probabilities=noise)


def pool_labels(folds: Folds, pool: Pool, classes: tuple[str, ...], context: Context) -> dict[str, Any]:
    """Whether the model's labels for the pool have lost a class. Its first rows are those that are encoded already."""
    count = POOL_ROWS // (10 if context.clock.limited else 1)
    chosen = np.concatenate([folds.answer(0, rows)[0] for rows in pool.blocks(count)])
    histogram, expected = (np.bincount(y, minlength=len(classes)) for y in (chosen, folds.answers.predicted))
    return {"histogram": histogram, "starved": [classes[k] for k in diagnostics.starved(expected, histogram)]}


def shown(row: Rows, schema: Schema) -> dict[str, str]:
    """What a person can recognize one row by: the start of its texts, or its picture as a PNG in base64."""
    if encodable(schema) == "text":
        texts = (str(row.strings[column.input][0]) for column in schema.strings if column.kind == "text")
        return {"text": " | ".join(text[:SHOWN_CHARACTERS] for text in texts)}
    if not encodable(schema):
        return {}
    if schema.image_files:
        picture = decoded(tf.constant(row.inputs()[IMAGE.input]), SHOWN_PIXELS)
    else:
        pixels = np.atleast_3d(np.nan_to_num(row.features[0].astype(np.float64)))
        picture = resized(
            tf.constant([255 * (pixels - pixels.min()) / (np.ptp(pixels) or 1)], tf.float32), SHOWN_PIXELS
        )
    return {"picture": base64.b64encode(tf.io.encode_png(tf.saturate_cast(picture[0], tf.uint8)).numpy()).decode()}


def figures(folds: Folds, data: TrainingData, context: Context) -> Callable[[], dict[str, Any]]:
    """The map and the columns that matter, to be computed when they are asked for. The rows are copied now."""
    rng, held, schema = context.rng(), folds.held, data.schema
    chosen = [rng.permutation(held.rows[held.fold == k])[:SHUFFLED_ROWS] for k in range(held.fold.max(), -1, -1)]
    enough = 1 + np.searchsorted(np.cumsum(list(map(len, chosen))), SHUFFLED_ROWS)
    samples = {held.fold.max() - k: (data.labeled[rows], data.y[rows]) for k, rows in enumerate(chosen[:enough])}
    pool = data.pool[np.sort(rng.permutation(len(data.pool))[: max(MAP_ROWS - len(chosen[0]), 0)])]
    telling: np.ndarray = np.zeros(0, int)
    if schema.numbers:
        telling = np.argsort(-explained_shares(np.nan_to_num(data.labeled.features[:5000]), data.y[:5000]))
    return lambda: {
        "map": representations(folds, *samples[held.fold.max()], pool),
        "columns": column_losses(folds, samples, schema, telling[:SHUFFLED_COLUMNS]),
    }


def representations(folds: Folds, held: Rows, y: np.ndarray, pool: Rows) -> dict[str, Any]:
    """The last fold's held-out rows, then pool rows with the class -1, in the leading axes of each side's embedding."""
    sides = {"model": folds.choice.blend.weights.argmax()}
    if 0 < (plain := sum(not one.uses_pool for one in folds.fits.candidates)) < len(folds.log_p):
        sides["supervised"] = folds.log_p[:plain, np.arange(len(folds.held.y)), folds.held.y].sum(1).argmax()
    found: dict[str, Any] = {"y": np.r_[y[:MAP_ROWS], np.full(len(pool), -1)]}
    for name, candidate in sides.items():
        body = folds.fits.chains[candidate][-1][0][:-1]
        x = np.concatenate([follow([body], rows, apply, {})[0] for rows in (held[:MAP_ROWS], pool) if len(rows)])
        x = (x - x.mean(0)).astype(np.float64).reshape(len(x), -1)
        lengths, axes = np.linalg.eigh(x @ x.T)
        found[name] = (100 * axes * np.sqrt(np.abs(lengths) / (lengths[-1] + 1e-30)))[:, -MAP_AXES:].round(2)
    return found


def column_losses(
    folds: Folds, samples: dict[int, tuple[Rows, np.ndarray]], schema: Schema, numbers: np.ndarray
) -> list[dict[str, Any]]:
    """The log-loss that shuffling a named column adds on held-out rows: of the strings, and of these `numbers`."""
    if len(schema.strings) + len(numbers) < 2:
        return []
    columns: dict[str, int | str] = {column.name: column.input for column in schema.strings[:SHUFFLED_COLUMNS]}
    columns |= {schema.number_columns()[k]: k for k in numbers}
    losses, rng = np.zeros(len(columns) + 1), np.random.default_rng(0)
    for fold, (rows, y) in samples.items():
        copies, order = rows[np.tile(np.arange(len(y)), len(losses))], rng.permutation(len(y))
        for k, place in enumerate(columns.values(), start=1):
            values = copies.strings[place] if isinstance(place, str) else copies.features[:, place]
            values[k * len(y) : (k + 1) * len(y)] = values[order]
        p = folds.answer(fold, copies)[1].reshape(len(losses), len(y), -1)
        losses -= np.log(p[:, np.arange(len(y)), y] + 1e-30).sum(1)
    added = (losses[1:] - losses[0]) / sum(len(y) for _, y in samples.values())
    return [{"name": list(columns)[k], "loss": added[k]} for k in np.argsort(-added, kind="stable")]
