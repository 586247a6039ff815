"""A named output reaches every interface."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from scipy.special import softmax

from bbtf import InputError, layers
from bbtf.data import Rows, Schema
from bbtf.runs.export import export
from bbtf.runs.runner import Runner
from bbtf.runs.signatures import Signatures
from bbtf.serving import Client

X = np.random.default_rng(0).normal(size=(1500, 2)).astype(np.float32)


class Doubled(tf_keras.layers.Layer):
    def call(self, x):
        with tf.control_dependencies([tf.Assert(tf.reduce_all(x < 100), ["column 'ö'", "is too large"])]):
            return 2 * x


def test_an_output_declared_once_reaches_python_the_saved_model_and_a_client(start, tmp_path, monkeypatch):
    monkeypatch.setattr("bbtf.runs.signatures.LAYER_OUTPUTS", ("embedding", "doubled"))
    x = tf_keras.Input((2,))
    doubled = Doubled(name="doubled")(tf_keras.layers.Activation("linear", name="embedding")(x))
    model = tf_keras.Model(x, layers.Decision([1, 1], name="decision")(tf_keras.layers.Softmax()(doubled)))
    config = {"format_version": 1, "recipe": {}, "schema": Schema((2,)).to_json(), "classes": ["a", "b"]}
    monkeypatch.setattr("bbtf.runs.runner.read_config", lambda run: config)
    signatures = Signatures(model, Schema((2,)), ("a", "b"))
    signatures.export(tmp_path / "run/saved_model")
    server, caller = start(export(tmp_path / "run", tmp_path / "m").parent, "m")

    assert set(caller.predict("m", features=X[:1]).outputs) == {"label", "probabilities"}
    client = Client(f"127.0.0.1:{server.port}", "m")
    for predictor in (Runner(config, signatures.call), Runner.open(tmp_path / "run"), client):
        outputs = predictor.outputs(Rows(X), "doubled", "probabilities")
        np.testing.assert_array_equal(outputs["doubled"], 2 * X)
        np.testing.assert_allclose(outputs["probabilities"], softmax(2 * X, axis=1), atol=1e-6)
        np.testing.assert_array_equal(predictor.embed(Rows(X)), X)
        np.testing.assert_array_equal(predictor.answer(Rows(X))[0], X.argmax(1))
        with pytest.raises(InputError, match=r"column 'ö' is too large$"):
            predictor.answer(Rows(X + 200))


def test_an_older_run_says_what_it_lacks():
    runner = Runner.open(Path(__file__).parents[1] / "released/format-1")
    with pytest.raises(InputError, match="no output 'novelty'"):
        runner.outputs(Rows(np.zeros((1, *runner.schema.shape))), "label", "novelty")
