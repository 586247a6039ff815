"""Joins the rows of concurrent callers into one run of the model. A lone caller's rows run at once."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import accumulate
from queue import SimpleQueue

from grpc import StatusCode

from bbtf.serving.protocol.tensors import Tensors, join, rows_of, size_of
from bbtf.serving.status import ServingError, check_deadline, invalid

Function = Callable[[Tensors], Tensors]


@dataclass(frozen=True, kw_only=True)
class BatchSettings:
    """The fields of TF Serving's BatchingParameters, and a limit on the reply."""

    max_batch_size: int = 1024
    batch_timeout_micros: int = 4000
    """How long after one batch the next may wait for that batch's callers to come back."""
    max_enqueued_batches: int = 64
    num_batch_threads: int = 1
    allowed_batch_sizes: tuple[int, ...] = ()
    max_reply_bytes: int = 2**28
    """Splitting bounds the memory of a run, but the pieces' answers still add up."""


@dataclass(eq=False, slots=True)
class _Task:
    key: object
    """Only tasks with equal keys share a batch. With None, a task runs alone and unpadded."""
    function: Function
    inputs: Tensors
    rows: int
    deadline: float
    answer: SimpleQueue[Tensors | Exception] = field(default_factory=SimpleQueue)


class Batcher:
    """A queue and threads, as `settings` describes. The threads end when nothing refers to it any more."""

    def __init__(self, settings: BatchSettings) -> None:
        self._settings = settings
        self._pool = ThreadPoolExecutor(settings.num_batch_threads, "bbtf-batch")
        self._lock = threading.Condition()
        self._queue: list[_Task] = []
        self._queued_rows = 0
        self._running = 0
        self._expected_callers = 0
        self._expected_until = 0.0

    def run(self, key: object, function: Function, inputs: Tensors, deadline: float) -> Tensors:
        """Waits for `function(inputs)`. Equal keys must mean the same function."""
        counts = {array.shape[:1] for array in inputs.values()}
        if len(counts) > 1 or () in counts:
            shapes = {name: list(array.shape) for name, array in inputs.items()}
            raise invalid(f"every input needs the same number of rows, but the shapes are {shapes}")
        rows, size = counts.pop()[0] if counts else 0, self._settings.max_batch_size
        if self._queued_rows + min(rows, size) > self._settings.max_enqueued_batches * size:
            raise ServingError(StatusCode.UNAVAILABLE, "the batching queue is full; try again later")
        key = (key, _row_shapes(inputs)) if rows else None
        if rows <= size:
            return self._wait_for(_Task(key, function, inputs, rows, deadline))
        # A large request queues one piece at a time, so that other callers get their turns in between.
        answers: list[Tensors] = []
        room = self._settings.max_reply_bytes
        for start in range(0, rows, size):
            count = min(size, rows - start)
            answers.append(self._wait_for(_Task(key, function, rows_of(inputs, start, start + count), count, deadline)))
            if not _has_rows(answers[-1], count) or _row_shapes(answers[-1]) != _row_shapes(answers[0]):
                return self._wait_for(_Task(None, function, inputs, rows, deadline))  # The pieces can't be joined.
            if (room := room - sum(map(size_of, answers[-1].values()))) < 0:
                raise invalid(f"the reply would be over {self._settings.max_reply_bytes:,} bytes; send fewer rows")
        return join(answers)

    def _wait_for(self, task: _Task) -> Tensors:
        with self._lock:
            self._queue.append(task)
            self._queued_rows += task.rows
            if self._is_filled():
                self._lock.notify_all()
            is_free = self._running < self._settings.num_batch_threads
            self._running += is_free
        if is_free:  # The caller's own thread runs the batch, which saves a lone caller two switches of thread.
            self._work()
        if isinstance(answer := task.answer.get(), Exception):
            raise answer
        return answer

    def _is_filled(self) -> bool:
        return len(self._queue) >= self._expected_callers or self._queued_rows >= self._settings.max_batch_size

    def _work(self) -> None:
        """Runs one batch, and leaves any further ones to the pool."""
        batch = self._take_batch()
        answers = self._answer(batch) if batch else []
        with self._lock:  # Before the replies, or a lone caller's next request would count as a second caller.
            self._expected_callers = len(batch) + len(self._queue)
            self._expected_until = time.monotonic() + self._settings.batch_timeout_micros / 1e6
            if self._queue:
                self._pool.submit(self._work)
            else:
                self._running -= 1
        for task, answer in zip(batch, answers, strict=True):
            task.answer.put(answer)

    def _take_batch(self) -> list[_Task]:
        """The oldest task, and those with its key that fit."""
        with self._lock:
            if self._queue:
                # Under load, running the moment that the model is free makes batches of two or three, which cost far
                # more a row than a batch of thirty. So wait briefly for as many callers as there were a moment ago.
                until = min(self._expected_until, (time.monotonic() + self._queue[0].deadline) / 2)
                self._lock.wait_for(self._is_filled, until - time.monotonic())
            if not self._queue:
                return []
            first, *others = self._queue
            batch, rows, self._queue = [first], first.rows, []
            for task in others:
                if task.key and task.key == first.key and rows + task.rows <= self._settings.max_batch_size:
                    batch.append(task)
                    rows += task.rows
                else:
                    self._queue.append(task)
            self._queued_rows -= rows
            return batch

    def _answer(self, batch: list[_Task]) -> list[Tensors | Exception]:
        """If a batch fails or holds an overdue task, halves it until only the task at fault fails."""
        try:
            check_deadline(min(task.deadline for task in batch))
            return list(self._run_together(batch))
        except Exception as error:
            if len(batch) == 1:
                return [error]
        return self._answer(batch[: len(batch) // 2]) + self._answer(batch[len(batch) // 2 :])

    def _run_together(self, batch: list[_Task]) -> list[Tensors]:
        first, rows = batch[0], sum(task.rows for task in batch)
        padded = next((size for size in self._settings.allowed_batch_sizes if size >= rows), rows)
        if first.rows == padded or not first.key:
            return [first.function(first.inputs)]
        padding = [rows_of(first.inputs, 0, 1)] * (padded - rows)
        outputs = first.function(join([task.inputs for task in batch] + padding))
        if not _has_rows(outputs, padded):  # The outputs can't be split by caller.
            return [task.function(task.inputs) for task in batch]
        ends = accumulate(task.rows for task in batch)
        return [rows_of(outputs, end - task.rows, end) for task, end in zip(batch, ends, strict=True)]


def _has_rows(arrays: Tensors, rows: int) -> bool:
    return all(array.shape[:1] == (rows,) for array in arrays.values())


def _row_shapes(arrays: Tensors) -> dict[str, tuple[int, ...]]:
    return {name: array.shape[1:] for name, array in arrays.items()}
