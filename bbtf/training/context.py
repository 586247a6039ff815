"""What a step is told beside its rows."""

import threading
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from bbtf.clock import Clock
from bbtf.evaluation.metrics import Metric
from bbtf.training.checkpoints import Checkpoints
from bbtf.training.once import Once
from bbtf.training.packing import fingerprint
from bbtf.training.progress import Progress

T = TypeVar("T")
_thread_pools = cache(ThreadpoolController)  # finding the libraries takes longer than a quick fit


@dataclass(frozen=True)
class HeldOut:
    """A fold's held-out rows, for the learning curves of a network that trains on `train_x`. They steer nothing."""

    train_x: np.ndarray
    x: np.ndarray
    y: np.ndarray


@dataclass(frozen=True)
class Resources:
    """What all the steps and threads of one job share.

    Args:
        strategy: The devices that networks train on.
        checkpoints: Where finished work is kept for `--resume`.
        writer: For TensorBoard.
        engines: Compiled training steps that no thread is using.
        once: Computes what depends on no rows, such as a pretrained encoder, for the whole job.
        cancelled: Set when one thread fails or the user interrupts, so that the others stop.
    """

    strategy: tf.distribute.Strategy = field(default_factory=tf.distribute.get_strategy)
    checkpoints: Checkpoints | None = None
    writer: tf.summary.SummaryWriter | None = None
    engines: dict[object, list[Any]] = field(default_factory=dict)
    once: Once = field(default_factory=Once)
    cancelled: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True)
class Context:
    """What a step is told beside its rows.

    Args:
        seed: The step's own random seed.
        metric: What the job aims at.
        resources: The job's devices and stores.
        clock: The time that the step has. See `budget`.
        path: Where in the job it is, as in ("fold 2", "consistency").
        notes: What the steps found, by path. It goes into report.json.
        held: Rows for a network's learning curves.
    """

    seed: int = 0
    metric: Metric = field(default_factory=Metric)
    resources: Resources = field(default_factory=Resources)
    clock: Clock = field(default_factory=Clock)
    path: tuple[str, ...] = ()
    notes: dict[str, dict[str, Any]] = field(default_factory=dict)
    held: HeldOut | None = None

    def share(self, share: float, reserve: float = 0) -> "Context":
        """A context with this share of the time that is left, less `reserve` seconds."""
        return replace(self, clock=self.clock.share(share, reserve))

    def checkpointed(self, key: tuple, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """An array that a resumed job needn't compute again. `key` tells it from all others of the job."""
        if not (store := self.resources.checkpoints):
            return compute()
        if stored := store.load(name := fingerprint(*key)):
            return stored[1][0]
        store.save(name, None, [array := compute()])
        return array

    def within(self, name: str) -> "Context":
        self.check()
        return replace(self, path=(*self.path, name))

    def check(self) -> None:
        if self.resources.cancelled.is_set():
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
            if self.resources.writer and value is not None:
                with self.resources.writer.as_default():
                    tf.summary.scalar("/".join([*self.path, name]), value, step)

    @property
    def threads(self) -> int:
        return 1 if self.resources.strategy.num_replicas_in_sync > 1 else min(6, cpu_count())

    def map(self, work: Callable[[Any], T], items: Iterable[Any], threads: int) -> list[T]:
        """Does independent work side by side. Small matrices use the cores better so than each split over all."""
        if self.resources.strategy.num_replicas_in_sync > 1:
            return [work(item) for item in items]
        with ThreadPoolExecutor(threads) as workers, _thread_pools().limit(limits=1, user_api="blas"):
            try:
                jobs = [workers.submit(work, item) for item in items]
                for job in as_completed(jobs):
                    job.result()
                return [job.result() for job in jobs]
            except BaseException:
                self.resources.cancelled.set()
                workers.shutdown(cancel_futures=True)
                raise

    def progress(self, total: int, unit: str = "step") -> Progress:
        return Progress(", ".join(self.path), total, unit)
