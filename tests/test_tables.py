"""Tables from the frame to the exported graph, and the examples."""

import json
import runpy
from pathlib import Path

import cpp_loader
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
import tf_keras

import bbtf
from bbtf.data import Rows, read_rows
from bbtf.errors import InputError
from bbtf.features import Columns
from bbtf.features.engineered import Differences, Equal, Sorted
from bbtf.features.select import Select
from bbtf.models import Logistic
from bbtf.runs.runner import Runner
from bbtf.zoo import Recipe

EXAMPLES = Path(__file__).parents[1] / "examples"


def orders(rows, seed):
    """An order is flagged if two or more of four things hold, each in another kind of column."""
    rng = np.random.default_rng(seed)
    signs = rng.random((4, rows)) < 0.4
    placed = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=rows), "D")
    frame = {
        "weight": np.where(signs[0], np.nan, rng.normal(size=rows)),
        "price": rng.normal(size=rows),
        "Stadt (Köln?)": np.where(signs[1], "東京", rng.choice(["Köln", "Zürich", ""], rows)),
        "placed": placed,
        "sent": placed + pd.to_timedelta(np.where(signs[2], 9, 1), "D"),
        "note": [f"the box {rng.integers(50)} came and was {'écrasé' if sign else 'fine'} today" for sign in signs[3]],
    }
    return pd.DataFrame(frame), signs.sum(0) >= 2


def exported(model, x, folder):
    model.save(folder / "run")
    runner = Runner.open(folder / "run")
    return runner, next(read_rows(x, runner.schema))


def test_a_mixed_table_is_learned_saved_and_served(tmp_path):
    steps = [Columns(topics=4), Differences(columns=["weight", "price"]), Sorted(columns=[0, 1]), Select(keep=0.6)]
    model = bbtf.Classifier(Recipe(features=steps, classifier=Logistic()))
    model.fit(*orders(200, 0), unlabeled=orders(500, 1)[0])
    x, y = orders(200, 2)
    assert model.score(x, y) > 0.95
    probabilities = model.predict_proba(x)
    runner, rows = exported(model, x, tmp_path)
    np.testing.assert_allclose(runner.answer(rows)[1], probabilities, atol=1e-5)
    np.testing.assert_allclose(runner.answer(rows[:1])[1], probabilities[:1], atol=1e-5)
    assert runner.answer(rows[:0])[1].shape == (0, 2)
    np.testing.assert_allclose(bbtf.load(tmp_path / "run").predict_proba(x), probabilities, atol=1e-6)
    cpp_loader.assert_serves(tmp_path / "run" / "saved_model")


def test_a_table_with_no_numeric_column(tmp_path):
    x = pd.DataFrame(np.random.default_rng(0).choice([f"u{k}" for k in range(4)], (80, 2)), columns=["from", "to"])
    model = bbtf.Classifier("forest", settings={"trees": 20}).fit(x, x["from"] == x["to"])
    runner, rows = exported(model, pd.DataFrame({"from": ["u1", "u1"], "to": ["u2", "u1"]}), tmp_path)
    assert runner.answer(rows)[0].tolist() == [0, 1]


def test_steps_survive_a_config_file():
    steps = [Columns(equal=[("a", "b")]), Sorted(columns=["7", 7]), Select(keep=1), Select(keep=1.0)]
    again = Recipe.from_json(json.loads(json.dumps(Recipe(features=steps, classifier=Logistic()).to_json())))
    assert list(map(repr, again.features)) == list(map(repr, steps))


def test_columns_must_come_first():
    with pytest.raises(InputError, match="must come first"):
        bbtf.Classifier(Recipe(features=[Select(keep=1.0), Columns()], classifier=Logistic())).fit(*orders(30, 0))


def test_a_category_is_not_taken_for_a_number():
    recipe = Recipe(features=[Equal(columns=["price", "Stadt (Köln?)"])], classifier=Logistic())
    with pytest.raises(InputError, match=r"is a category column.*`equal`"):
        bbtf.Classifier(recipe).fit(*orders(30, 0))


@tf_keras.saving.register_keras_serializable("tests")
class Radius(tf_keras.layers.Layer):
    def call(self, x):
        return tf.norm(x, axis=1, keepdims=True)


def test_a_users_layer_is_exported(tmp_path):
    x = np.random.default_rng(0).standard_normal((300, 2)).astype("f4")
    y = np.hypot(*x.T) > 1.2
    model = bbtf.Classifier(Recipe(features=[Radius()], classifier=Logistic())).fit(x[:200], y[:200])
    runner, _ = exported(model, x, tmp_path)
    assert np.mean(runner.answer(Rows(x[200:]))[0] == y[200:]) > 0.95
    np.testing.assert_allclose(runner.embed(Rows(x))[:, 0], np.hypot(*x.T), rtol=1e-5)


@pytest.mark.parametrize("model", ["logistic", "forest", "kernel-ridge"])
def test_constant_and_empty_columns_cost_no_accuracy(blobs, model):
    """One is constant, one is constant only among the labeled rows, and one is all missing."""

    def padded(x, second):
        return np.c_[x, np.full(len(x), 7.0), np.broadcast_to(second, len(x)), np.full(len(x), np.nan)]

    (x, y), (pool, _), (test, truth) = blobs(45), blobs(600, seed=1), blobs(150, seed=2)
    noise = np.random.default_rng(0).standard_normal(600)
    plain = bbtf.Classifier(model).fit(x, y, unlabeled=pool).score(test, truth)
    fitted = bbtf.Classifier(model).fit(padded(x, 0.0), y, unlabeled=padded(pool, noise))
    assert fitted.score(padded(test, noise[:150]), truth) >= plain - 0.01
    assert np.isfinite(fitted.predict_proba(np.c_[test, np.full((150, 3), 1e6)])).all()


def test_triangle_example():
    accuracy = runpy.run_path(str(EXAMPLES / "triangle.py"))["main"]()
    assert accuracy["raw lengths"] < 0.8 and accuracy["sorted lengths"] >= 0.99


def test_answer_ranking_example(tmp_path):
    example = runpy.run_path(str(EXAMPLES / "answer_ranking.py"))
    scores = example["main"](["--model", "forest"])
    assert scores["the model"] > max(0.85, scores["the file's order"] + 0.2)
    example["made_up_forum"]().assign(split="train").to_csv(tmp_path / "forum.csv", index=False)
    assert example["main"]([str(tmp_path / "forum.csv"), "--ignore", "split", "--model", "forest"]) == scores
