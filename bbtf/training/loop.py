"""The one training loop: progress, checkpoints and learning curves around the compiled steps."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numpy as np
import tensorflow as tf

from bbtf.clock import Clock
from bbtf.errors import InputError
from bbtf.evaluation.metrics import Answers
from bbtf.training import budget, workers
from bbtf.training.context import Context
from bbtf.training.descent import Descent, Engine
from bbtf.training.method import Method
from bbtf.training.packing import fingerprint
from bbtf.training.schedule import Schedule

M = TypeVar("M", bound=Method)

POOL_ROWS = 200_000
"""The sample of the pool that a network trains on."""
CURVE_ROWS, CURVE_POINTS = 300, 20
"""A learning curve is measured on at most this many rows, about this many times."""


def train(
    build: Callable[[], M],
    schedule: Schedule,
    context: Context,
    *,
    x: np.ndarray | None = None,
    y: np.ndarray | None = None,
    pool: np.ndarray | None = None,
    watch: Callable[[M, int], None] | None = None,
    every: int = 100,
    kind: Hashable = None,
) -> M:
    """Builds a method and trains it on labeled rows, a pool, or both. The batch of a side that is left out is empty.

    `watch(method, steps done)` is called after each `every` steps, and at the end. It mustn't change the method.
    What it gathers isn't in a checkpoint, so a watched network that was killed starts again, as does one that has
    a time limit. Under a limit, the steps that `watch` and the method are told of are still those of the schedule.

    Calls with the same `kind`, if it isn't None, promise that their methods differ in nothing but their weights. They
    share the compiled steps, which can take longer to make than to run.
    """
    given = cast(np.ndarray, x if x is not None else pool)
    x, pool = (given[:0] if rows is None else rows for rows in (x, pool))
    labels = np.zeros(len(x), np.int32) if y is None else y.astype(np.int32)
    descent = Descent(schedule, context.seed, every, x, labels, pool)
    method = descent.built(build())

    limited, strategy = context.clock.limited, context.resources.strategy
    store, key, since_saved = None if watch or limited else context.resources.checkpoints, "", Clock()
    if store:
        key = fingerprint(schedule, context.seed, x, labels, len(pool), pool[:64], *method.get_weights())
    record, state = (store and store.load(key)) or ({"steps": 0, "loss": [], "curve": []}, method.get_weights())
    counts = budget.paced(context, descent.spans, schedule.stretch) if limited else None
    if workers.is_multi_worker(strategy):
        borrowed = workers.shared_engine(method, descent, strategy, record["steps"], state, limited)
        counts = workers.broadcast_counts(strategy, counts) if counts else None
    else:
        borrowed = _engine(build, descent, context, kind)
    with borrowed as engine, context.progress(schedule.steps) as bar:
        bar.update(record["steps"])
        for done, loss in engine.run(descent, record["steps"], state, counts):
            context.check()
            bar.set_postfix(loss=f"{loss:.4f}", refresh=False)
            bar.update(done - record["steps"])
            record["steps"] = done
            record["loss"].append(float(f"{loss:.5g}"))
            if not np.isfinite(loss):
                break
            method.set_weights(engine.method.get_weights())
            if watch:
                watch(method, done)
            scores = {}
            point_due = done * CURVE_POINTS >= len(record["curve"]) * schedule.steps
            if point_due and context.held and x is context.held.train_x:
                scores = _scores(method, context, x, labels)
                record["curve"].append({"epoch": engine.updates * min(schedule.batch, len(x)) / len(x), **scores})
            context.log(done, loss=loss, **scores)
            if store and done < schedule.steps and since_saved.elapsed() > store.interval:
                store.save(key, record, [variable.numpy() for variable in engine.variables])
                since_saved = Clock()
    if not all(np.isfinite(values).all() for values in (record["loss"], *method.get_weights())):
        raise InputError(f"{', '.join(context.path)}: the loss diverged by step {record['steps']}; lower learning_rate")
    context.note(**record)
    return cast(M, method)


@contextmanager
def _engine(build: Callable[[], Method], descent: Descent, context: Context, kind: Hashable) -> Iterator[Engine]:
    """Borrows an idle engine that was compiled for this kind of network, or makes one."""
    compiled = descent.schedule.model_dump_json(exclude=set(descent.schedule.not_compiled))
    key = (kind, type(descent.schedule), compiled, descent.sizes, descent.x.shape[1:])
    idle = [] if kind is None else context.resources.engines.setdefault(key, [])
    try:
        engine = idle.pop()
    except IndexError:
        with context.resources.strategy.scope():
            method = descent.built(build())
        engine = Engine(method, descent, context.resources.strategy)
    yield engine
    idle.append(engine)


def _scores(method: Method, context: Context, x: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    """The cross-entropy and the metric of arg-max answers, on some training rows and on the fold's held-out ones."""
    assert context.held
    scores: dict[str, Any] = {}
    for side, rows, labels in (("train", x, y), ("held", context.held.x, context.held.y)):
        every = -(-len(labels) // CURVE_ROWS)
        probabilities, labels = np.asarray(method(tf.constant(rows[::every]))), labels[::every]
        scores[f"{side}_loss"] = float(-np.mean(np.log(probabilities[np.arange(len(labels)), labels] + 1e-7)))
        score = context.metric.ungrouped()(Answers(labels, probabilities.argmax(1), probabilities))
        scores[f"{side}_score"] = None if np.isnan(score) else score
    return scores
