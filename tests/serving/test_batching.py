import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bbtf.serving.models.batching import Batcher, BatchSettings
from bbtf.serving.status import ServingError


class Doubler:
    """Refuses negative numbers, and can be held in its first run so that a queue forms."""

    def __init__(self, held=False):
        self.batches, self.entered, self.go = [], threading.Event(), threading.Event()
        if not held:
            self.go.set()

    def __call__(self, inputs):
        self.batches.append(inputs["x"])
        self.entered.set()
        assert self.go.wait(60)
        if (inputs["x"] < 0).any():
            raise ValueError(inputs["x"].min())
        return {"y": 2 * inputs["x"]}


def submit(batcher, function, x, deadline=math.inf):
    """Calls from a thread, and returns once the request is queued. The result is the answer, or the exception."""

    def call():
        try:
            return batcher.run("", function, {"x": np.array(x)}, deadline)
        except Exception as error:
            return error

    queued, is_filled = threading.Event(), type(batcher)._is_filled
    batcher._is_filled = lambda: queued.set() or is_filled(batcher)
    future = ThreadPoolExecutor(1).submit(call)
    future.add_done_callback(lambda _: queued.set())
    assert queued.wait(60)
    return future


def held_batcher(**settings):
    """A batcher whose thread is in the model, so that requests queue until `model.go` is set."""
    batcher, model = Batcher(BatchSettings(**settings)), Doubler(held=True)
    submit(batcher, model, [0])
    assert model.entered.wait(60)
    return batcher, model


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.integers(0, 20), st.integers(1, 2), st.booleans()), min_size=1, max_size=12),
    st.integers(2, 16),
    st.integers(1, 3),
    st.booleans(),
)
def test_each_caller_gets_its_own_answer_or_its_own_error(callers, size, threads, padded):
    sizes = (1, size) if padded else ()
    batcher = Batcher(BatchSettings(max_batch_size=size, num_batch_threads=threads, allowed_batch_sizes=sizes))
    model = Doubler(held=True)
    requests = [
        (1000 * number + np.arange(1, rows * width + 1)).reshape(rows, width) * (-1 if bad else 1)
        for number, (rows, width, bad) in enumerate(callers)
    ]
    futures = [submit(batcher, model, x) for x in requests]
    model.go.set()
    for x, future in zip(requests, futures, strict=True):
        if (x < 0).any():
            assert future.result(60).args[0] in x
        else:
            np.testing.assert_array_equal(future.result(60)["y"], 2 * x, strict=True)
    assert {len(batch) for batch in model.batches} <= ({0, *sizes} if padded else set(range(size + 1)))
    assert (batcher._queue, batcher._queued_rows) == ([], 0)


def test_waiting_callers_of_one_shape_share_a_run():
    batcher, model = held_batcher()
    futures = [submit(batcher, model, x) for x in ([1], [[5, 6]], [2, 3], [4])]
    model.go.set()
    wait(futures, 60)
    assert [batch.tolist() for batch in model.batches] == [[0], [1, 2, 3, 4], [[5, 6]]]


def test_small_requests_get_a_turn_between_the_pieces_of_a_large_one():
    batcher, model = held_batcher(max_batch_size=2)
    futures = [submit(batcher, model, x) for x in ([1, 2, 3, 4], [9])]
    model.go.set()
    wait(futures, 60)
    assert [batch.tolist() for batch in model.batches] == [[0], [1, 2], [9], [3, 4]]


def test_a_reply_that_grows_too_large_is_given_up():
    batcher, model = Batcher(BatchSettings(max_batch_size=2, max_reply_bytes=40)), Doubler()
    assert "send fewer rows" in str(submit(batcher, model, np.ones(100)).result(60))
    assert len(model.batches) == 3


def test_a_lone_caller_never_waits():
    batcher, waits = Batcher(BatchSettings()), []
    batcher._lock.wait = waits.append
    assert [submit(batcher, Doubler(), [x]).result(60)["y"][0] for x in range(50)] == list(range(0, 100, 2))
    assert not waits


def test_outputs_without_a_row_for_each_row_are_computed_for_each_caller_alone():
    batcher, model = held_batcher(max_batch_size=4)
    futures = [submit(batcher, lambda inputs: {"y": inputs["x"].sum()}, x) for x in ([1, 2], [10], [1] * 9)]
    model.go.set()
    assert [future.result(60)["y"] for future in futures] == [3, 10, 9]


def test_a_full_queue_refuses_only_the_newcomer():
    batcher, model = held_batcher(max_batch_size=2, max_enqueued_batches=1)
    futures = [submit(batcher, model, [x]) for x in (1, 2)]
    refused = submit(batcher, model, [3]).result(60)
    model.go.set()
    assert (refused.code.name, [future.result(60)["y"][0] for future in futures]) == ("UNAVAILABLE", [2, 4])


def test_a_request_past_its_deadline_never_runs_and_fails_no_other():
    batcher, model = held_batcher()
    late, other = submit(batcher, model, [1], time.monotonic()), submit(batcher, model, [2])
    model.go.set()
    assert (late.result(60).code.name, other.result(60)["y"][0]) == ("DEADLINE_EXCEEDED", 4)
    assert [batch.tolist() for batch in model.batches] == [[0], [2]]


@pytest.mark.parametrize("inputs", [{"x": np.ones(2), "z": np.ones(1)}, {"x": np.ones(())}])
def test_inputs_need_matching_rows(inputs):
    with pytest.raises(ServingError, match="same number of rows"):
        Batcher(BatchSettings()).run("", Doubler(), inputs, math.inf)
