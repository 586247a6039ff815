"""The training loop: devices, precision, checkpoints and divergence."""

import numpy as np
import pytest
import tensorflow as tf

from bbtf import InputError, layers, models
from bbtf.features.sparse_filtering import Sparsity
from bbtf.training import Context, Resources, Schedule, train
from bbtf.training.checkpoints import Checkpoints
from bbtf.training.descent import compile_steps
from bbtf.training.schedule import Position
from bbtf.training.strategy import make_strategy


def network():
    return models.Network(layers.Mlp([8], dropout=0.2, seed=0), 3)


def consistency():
    return models.ConsistencyNetwork(layers.Mlp([8], normalize=True, seed=0), 3, noise=1, push=0.3, entropy=0.1, ramp=3)


@pytest.mark.parametrize(
    ("build", "batch"),
    [(network, 1), (consistency, 7), (lambda: Sparsity(5, 2, 0), 7)],
    ids=["an empty replica", "uneven shares", "batch statistics"],
)
def test_two_devices_match_one(blobs, build, batch):
    (x, y), pool = blobs(49), blobs(60, seed=1)[0]
    schedule = Schedule(steps=12, batch=batch, pool_batch=batch, optimizer="sgd", learning_rate=0.05)
    mirrored = make_strategy("mirrored")
    assert mirrored.num_replicas_in_sync == 2
    one, two = (
        train(build, schedule, c, x=x, y=y, pool=pool, every=5)
        for c in (Context(), Context(resources=Resources(strategy=mirrored)))
    )
    untrained = build()
    untrained(x)
    assert np.abs(one.get_weights()[0] - untrained.get_weights()[0]).max() > 0.01
    for first, second in zip(one.get_weights(), two.get_weights(), strict=True):
        np.testing.assert_allclose(first, second, atol=2e-5)


def test_one_device_takes_many_steps_in_one_xla_call(blobs):
    (x, y), method, clock = blobs(8), network(), Position()
    optimizer = Schedule().make_optimizer(clock)
    method(x)
    optimizer.build(method.trainable_variables)
    steps = compile_steps(method, optimizer, clock, make_strategy("one"), (4, 0), "bfloat16")
    plans = (tf.zeros((3, 4, 2), tf.int32), tf.zeros((3, 0, 2), tf.int32))
    arguments = ((tf.constant(x), tf.constant(y, tf.int32), tf.constant(x[:0])), *plans, tf.constant(3))
    compiled = steps.experimental_get_compiler_ir(*arguments)("hlo")
    assert "while(" in compiled and "bf16" in compiled and "all-reduce" not in compiled
    steps(*arguments)
    assert int(optimizer.iterations) == 3
    assert method(x).dtype == tf.float32


@pytest.mark.parametrize("rows", [3, 65])
def test_fewer_rows_than_a_batch_and_one_more(blobs, rows):
    x, y = blobs(rows)
    trained = train(network, Schedule(steps=150, learning_rate=0.02), Context(), x=x, y=y)
    np.testing.assert_array_equal(np.argmax(trained(x), axis=1), y)


def test_a_diverging_loss_is_an_error(blobs):
    x, y = blobs(20)
    with pytest.raises(InputError, match="diverged"):
        train(network, Schedule(steps=20, optimizer="sgd", learning_rate=1e30), Context(), x=x, y=y)


def test_a_network_goes_on_from_its_checkpoint(blobs, tmp_path, monkeypatch):
    (x, y), schedule, taken = blobs(30), Schedule(steps=40, batch=8), []
    unbroken = train(network, schedule, Context(), x=x, y=y, every=10)

    def log(self, step, **scalars):
        taken.append(step)
        if taken == [10, 20, 30]:
            raise KeyboardInterrupt

    monkeypatch.setattr(Context, "log", log)
    monkeypatch.setattr(Checkpoints, "interval", 0)
    with pytest.raises(KeyboardInterrupt):
        train(network, schedule, Context(resources=Resources(checkpoints=Checkpoints(tmp_path))), x=x, y=y, every=10)
    resumed = train(
        network, schedule, Context(resources=Resources(checkpoints=Checkpoints(tmp_path))), x=x, y=y, every=10
    )
    assert taken == [10, 20, 30, 30, 40]
    np.testing.assert_array_equal(resumed(x), unbroken(x))
