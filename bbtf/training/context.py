"""What every step of one job shares."""

import logging
import math
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf
from joblib import cpu_count
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from bbtf.evaluation.metrics import Metric
from bbtf.training.checkpoints import Checkpoints
from bbtf.training.packing import fingerprint

logger = logging.getLogger(__name__)
T = TypeVar("T")


@dataclass(frozen=True)
class HeldOut:
    """A fold's held-out rows, for the learning curves of a network that trains on `train_x`. They steer nothing."""

    train_x: np.ndarray
    x: np.ndarray
    y: np.ndarray


@dataclass(frozen=True)
class Context:
    seed: int = 0
    metric: Metric = field(default_factory=Metric)
    strategy: tf.distribute.Strategy = field(default_factory=tf.distribute.get_strategy)
    path: tuple[str, ...] = ()
    """Where in the job this is, as in ("fold 2", "consistency")."""
    notes: dict[str, dict[str, Any]] = field(default_factory=dict)
    """What the steps found, by path. It goes into report.json."""
    cancelled: threading.Event = field(default_factory=threading.Event)
    """Set when one thread fails or the user interrupts, so that the others stop."""
    engines: dict[object, list[Any]] = field(default_factory=dict)
    """Compiled training steps that no thread is using."""
    checkpoints: Checkpoints | None = None
    nested: bool = False
    """Whether this is inside a step. Only whole steps of a chain are checkpointed, and networks in training."""
    held: HeldOut | None = None
    writer: tf.summary.SummaryWriter | None = None
    """For TensorBoard."""
    deadline: float | None = None
    """When the work must be done, by `time.monotonic`. See `budget`."""
    counts: dict[str, list[int]] | None = None
    """In place of a deadline: what one led to in an earlier run."""

    @property
    def limited(self) -> bool:
        return self.deadline is not None or self.counts is not None

    def seconds_left(self) -> float:
        return math.inf if self.deadline is None else self.deadline - time.monotonic()

    def share(self, share: float, spare: float = 0) -> "Context":
        """A context with this share of the time that is left, less `spare` seconds."""
        if self.deadline is None:
            return self
        return replace(self, deadline=time.monotonic() + share * (self.seconds_left() - spare))

    def kept(self, key: tuple, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """An array that a resumed job needn't compute again. `key` tells it from all others of the job."""
        if not self.checkpoints:
            return compute()
        if stored := self.checkpoints.load(name := fingerprint(*key)):
            return stored[1][0]
        self.checkpoints.save(name, None, [array := compute()])
        return array

    def within(self, name: str) -> "Context":
        self.check()
        return replace(self, path=(*self.path, name))

    def check(self) -> None:
        if self.cancelled.is_set():
            raise CancelledError

    def reseeded(self, key: object) -> "Context":
        """A context whose random numbers are independent of this one's, and the same for the same `key`."""
        state = np.random.SeedSequence([self.seed, zlib.crc32(str(key).encode())]).generate_state(1)
        return replace(self, seed=int(state[0]) >> 2)

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def note(self, **facts: Any) -> None:
        """Records JSON values for the report."""
        self.notes.setdefault("/".join(self.path), {}).update(facts)

    def log(self, step: int, **scalars: float | None) -> None:
        for name, value in scalars.items():
            if self.writer and value is not None:
                with self.writer.as_default():
                    tf.summary.scalar("/".join([*self.path, name]), value, step)

    @property
    def threads(self) -> int:
        return 1 if self.strategy.num_replicas_in_sync > 1 else min(6, cpu_count())

    def map(self, work: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        """Does independent work side by side. Small networks use the cores better so than each split over all."""
        if self.strategy.num_replicas_in_sync > 1:
            return [work(item) for item in items]
        with ThreadPoolExecutor(self.threads) as workers, threadpool_limits(1, "blas"):
            try:
                jobs = [workers.submit(work, item) for item in items]
                for job in as_completed(jobs):
                    job.result()
                return [job.result() for job in jobs]
            except BaseException:
                self.cancelled.set()
                workers.shutdown(cancel_futures=True)
                raise

    def progress(self, total: int, unit: str = "step") -> tqdm:
        """A bar on standard error, if the `bbtf` logger shows notes. In a log file, it moves every 10 seconds."""
        pace = {"mininterval": 0.2} if sys.stderr.isatty() else {"mininterval": 10, "position": 0}
        return tqdm(
            total=total,
            desc=", ".join(self.path),
            unit=unit,
            leave=False,
            disable=not logger.isEnabledFor(logging.INFO),
            **pace,
        )
