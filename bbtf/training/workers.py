"""Training on several machines. The chief runs the recipe; the others only join in each network's steps.

So the workers can't disagree about anything that depends on the data, and only the chief needs the files.
"""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras

from bbtf.errors import InputError
from bbtf.training.descent import Descent, Engine
from bbtf.training.method import Method
from bbtf.training.packing import pack, unpack
from bbtf.training.schedule import Schedule

MESSAGE_WORDS = 2**22
"""A longer message is sent in pieces of this many 64-bit words."""
_busy: set[tf.distribute.Strategy] = set()
"""Strategies whose workers are inside a network's steps. They aren't listening, so a message to them would hang."""


def is_multi_worker(strategy: tf.distribute.Strategy) -> bool:
    return isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    return not is_multi_worker(strategy) or bool(strategy.extended.should_checkpoint)


@contextmanager
def shared_engine(
    method: Method, descent: Descent, strategy: tf.distribute.Strategy, start: int, state: list[np.ndarray], paced: bool
) -> Iterator[Engine]:
    """Sends the job to the other workers, who take the same steps as the engine that this gives."""
    config = tf_keras.saving.serialize_keras_object(method)
    schedule = descent.schedule.model_dump(include=set(Schedule.model_fields))
    job = {"method": config, "schedule": schedule, "seed": descent.seed, "every": descent.every, "start": start}
    _busy.add(strategy)
    _broadcast(strategy, pack(job | {"paced": paced}, [descent.x, descent.y, descent.pool, *state]))
    yield _engine(config, descent, strategy)
    _busy.discard(strategy)


def broadcast_counts(strategy: tf.distribute.Strategy, counts: Iterator[int]) -> Iterator[int]:
    """The chief's counts of steps, on every worker. Its clock alone decides them."""
    return (int(_broadcast(strategy, str(count).encode())) for count in counts)


@contextmanager
def leading(strategy: tf.distribute.Strategy) -> Iterator[None]:
    """Wraps the chief's work, and tells the other workers whether it finished or failed."""
    failure = None
    try:
        with _reporting_lost_workers(strategy):
            yield
    except BaseException as error:
        failure = str(error) or type(error).__name__
        raise
    finally:
        if is_multi_worker(strategy) and strategy not in _busy:
            with suppress(tf.errors.OpError):  # A worker may have died already.
                _broadcast(strategy, pack({"ended": failure}, []))


def follow(strategy: tf.distribute.Strategy) -> None:
    """All that a worker other than the chief does."""
    with _reporting_lost_workers(strategy):
        while True:
            job, arrays = unpack(_broadcast(strategy, b""))
            if "ended" in job:
                break
            descent = Descent(Schedule(**job["schedule"]), job["seed"], job["every"], *arrays[:3])
            counts = broadcast_counts(strategy, itertools.repeat(0)) if job["paced"] else None
            for _ in _engine(job["method"], descent, strategy).run(descent, job["start"], arrays[3:], counts):
                pass
    if job["ended"]:
        raise InputError(f"the chief stopped: {job['ended']}")


def _engine(config: dict[str, Any], descent: Descent, strategy: tf.distribute.Strategy) -> Engine:
    with strategy.scope():
        method = descent.built(tf_keras.saving.deserialize_keras_object(config, safe_mode=True))
    return Engine(method, descent, strategy)


@contextmanager
def _reporting_lost_workers(strategy: tf.distribute.Strategy) -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        if not is_multi_worker(strategy):
            raise
        cause = error.message.strip().splitlines()[0][:200]
        raise ConnectionError(f"lost touch with a worker; start them all again with --resume ({cause})") from error


def _broadcast(strategy: tf.distribute.Strategy, message: bytes) -> bytes:
    """The chief's message, on every worker: a sum over the replicas, to which the others add zeros."""

    def all_reduce(words: np.ndarray) -> np.ndarray:
        parts = strategy.experimental_distribute_values_from_function(
            lambda replica: tf.constant(words if replica.replica_id_in_sync_group == 0 else np.zeros_like(words))
        )
        return np.asarray(strategy.reduce(tf.distribute.ReduceOp.SUM, parts, axis=None))

    size = int(all_reduce(np.array([len(message)], np.int64))[0])
    words = np.frombuffer(message[:size].ljust(-(-size // 8) * 8, b"\0"), "<i8")
    pieces = (words[start : start + MESSAGE_WORDS] for start in range(0, len(words), MESSAGE_WORDS))
    return b"".join(all_reduce(piece).tobytes() for piece in pieces)[:size]
