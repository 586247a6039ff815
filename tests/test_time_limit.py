"""Time limits. Where a test is about time, the clock is its own."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import bbtf
from bbtf import InputError, layers, models
from bbtf.cli import main
from bbtf.clock import Clock
from bbtf.runs.job import Job, read_config
from bbtf.training import Context, Schedule, budget, train
from bbtf.training.schedule import Cosine, Position


def use_clock(patch):
    clock = SimpleNamespace(now=0.0)
    patch.setattr("bbtf.clock.now", lambda: clock.now)
    return clock


def repeating(counts):
    """A context whose time is up."""
    return Context(clock=Clock(deadline=0, counts=counts))


@given(st.floats(5, 500), st.floats(1e-4, 0.02), st.integers(4, 40), st.sampled_from([1, 3, 1e6]))
def test_paced_steps_end_with_the_time_or_with_the_stretched_schedule(limit, step_seconds, spans, stretch):
    with pytest.MonkeyPatch.context() as patch:
        clock, context, taken = use_clock(patch), Context(clock=Clock(deadline=limit)), []
        for count in budget.paced(context, [100] * spans, stretch):
            clock.now += count * step_seconds
            taken.append(count)
    most = (100 + 100 * stretch * (spans - 1)) * step_seconds
    assert 0.95 * min(limit, most - 75 * step_seconds) <= clock.now <= limit + 1e-6
    assert list(budget.paced(repeating(budget.counts_in(context.notes)), [100] * spans, stretch)) == taken


def test_rounds_stop_with_the_time_and_repeat(monkeypatch):
    clock, context = use_clock(monkeypatch), Context(clock=Clock(deadline=3.5))
    for _ in range(2):
        for _ in budget.rounds(context, 10):
            clock.now += 1
    again = repeating(budget.counts_in(context.notes))
    assert [len(list(budget.rounds(again, 10))) for _ in range(2)] == [4, 1]
    assert len(list(budget.rounds(again, 10))) == 1, "where the counts end, the clock decides"


def test_a_drawn_out_schedule_is_the_longer_one(blobs):
    def build():
        return models.Network(layers.Mlp([8], seed=0), 3)

    (x, y), options = blobs(16), {"batch": 16, "optimizer": "sgd", "learning_rate": 0.05}
    long = train(build, Schedule(steps=60, **options), Context(), x=x, y=y, every=10)
    drawn = train(build, Schedule(steps=20, **options), repeating({"": [30, 30]}), x=x, y=y, every=10)
    np.testing.assert_allclose(drawn(x), long(x), atol=1e-4)


def test_the_learning_rate_follows_the_clock():
    clock = Position()
    clock.set(updates=40, step=100, pace=5, steps=600)
    assert float(Cosine(2.0, clock)(tf.constant(60))) == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("options", "estimated"),
    [
        (["--time-limit=8"], True),
        (["--time-limit=0.01", "--metric=mcc"], True),
        (["--time-limit=300", "--set=steps=100", "--set=folds=2"], True),
        (["--time-limit=1", "--model=sparse-filter-svm", "--set=solver=lbfgs", "--set=sets=2"], False),
        (["--time-limit=2", "--model=dae-pseudo-label"], False),
        (["--time-limit=0.01", "--model=boosting"], False),
        (["--time-limit=0.01", "--model=gmm-svm"], False),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_the_config_repeats_a_limited_run_exactly(options, estimated, blobs, tmp_path):
    x, y = blobs(700)
    np.savez(tmp_path / "few.npz", x=x[:60], y=y[:60])
    np.save(tmp_path / "pool.npy", x[60:])
    files = ["train", f"{tmp_path}/few.npz", f"--unlabeled={tmp_path}/pool.npy"]
    assert main([*files, *options, f"--out={tmp_path}/first"]) == 0
    assert main([*files, f"--config={tmp_path}/first/config.json", f"--out={tmp_path}/second"]) == 0
    first, second = (bbtf.load(tmp_path / name) for name in ("first", "second"))
    np.testing.assert_array_equal(first.predict_proba(x), second.predict_proba(x))
    assert first.run_.config == second.run_.config and first.run_.config["counts"]
    assert bool(first.report_["estimate"]) == estimated


def test_counts_hold_only_for_the_same_job():
    config = json.loads(json.dumps(Job.resolve("mlp", time_limit=9).to_json())) | {"counts": {"mlp": [3]}}
    assert Job.resolve(config=config).counts == {"mlp": [3]}
    for changed in ({"seed": 1}, {"time_limit": 9}, {"settings": {"steps": 5}}, {"model": "logistic"}):
        job = Job.resolve(config=config, **changed)
        assert (job.counts, job.time_limit) == (None, 9)


def test_counts_are_chosen_again_for_an_earlier_releases_auto():
    config = read_config(Path(__file__).parent / "released/format-1-auto.json") | {"time_limit": 9, "counts": {"": [0]}}
    job = Job.resolve(config=config)
    assert (job.counts, job.time_limit) == (None, 9)


@pytest.mark.parametrize(
    "bad", [{"time_limit": t} for t in (0, -1, np.inf, np.nan, "9")] + [{"counts": {"mlp": [0.5]}}]
)
def test_bad_limits_are_refused(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        Job.resolve(config={"model": "mlp"} | bad)
