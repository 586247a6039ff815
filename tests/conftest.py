import logging

import hypothesis
import numpy as np
import pytest
import tensorflow as tf

import bbtf.pretrained
from bbtf.features.pretrained import DEFAULT_MODELS

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_default_encoder(monkeypatch):
    """`auto` acts as it does with no network, so that only the tests of the default models download them."""

    def fetch(model, real=bbtf.pretrained.fetch):
        if model in DEFAULT_MODELS.values():
            raise bbtf.pretrained.Unavailable(f"{model} is not in the cache")
        return real(model)

    monkeypatch.setattr(bbtf.pretrained, "fetch", fetch)


@pytest.fixture(autouse=True)
def restore_logging():
    """`main` takes over the bbtf logger, which would hide later tests' notes from caplog."""
    yield
    notes = logging.getLogger("bbtf")
    notes.handlers, notes.propagate = [], True
    notes.setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def blobs():
    """Makes rows of three well-separated classes, and their labels."""

    def make(rows, width=12, seed=0, classes=3):
        centers = 2.5 * np.random.default_rng(99).standard_normal((classes, width))
        y = np.arange(rows) % classes
        return (centers[y] + np.random.default_rng(seed).standard_normal((rows, width))).astype("f4"), y

    return make
