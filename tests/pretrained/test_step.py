"""The step `pretrained`, from a frame or an array to a saved run."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from tiny_encoders import image_vector, text_vector, write_bert

import bbtf
from bbtf import features, models
from bbtf.cli import main
from bbtf.clock import Clock
from bbtf.data import ReadOptions, from_arrays, read_rows
from bbtf.pretrained import fetch, memory
from bbtf.pretrained.columns import Embed
from bbtf.runs.runner import Runner
from bbtf.training import Context, Problem
from bbtf.zoo import Recipe

KINDS = {"question": "text", "answer": "text"}


def tickets(rows, seed):
    """The class is the color in the question, unless the amount is high."""
    rng = np.random.default_rng(seed)
    colors, amount = rng.choice(["red", "blue"], rows), rng.choice([1.0, 1.5, 9.0], rows)
    words = ["".join(rng.choice(list("abcdef"), 3)) for _ in range(rows)]
    question = [f"{color} {color} {color} {color} {word}" for color, word in zip(colors, words, strict=True)]
    frame = pd.DataFrame({"amount": amount, "question": question, "city": rng.choice(["Köln", "Bonn"], rows)})
    return frame.assign(answer=[f"card {word}" for word in words]), np.where(amount > 5, "high", colors)


def problem(x, y, pool=None, kinds=KINDS):
    return Problem.of(from_arrays(x, y, pool, ReadOptions(kinds=kinds)), seed=0)


@pytest.fixture
def encoded(monkeypatch):
    """Every text that training encodes."""
    texts, encode = [], Embed._encode

    def spy(self, x):
        texts.extend(x.numpy() if tf.executing_eagerly() else [])
        return encode(self, x)

    monkeypatch.setattr(Embed, "_encode", spy)
    return texts


def test_vectors_stand_beside_the_other_columns(bert):
    x, y = tickets(30, 0)
    data, context = problem(x, y), Context()
    found = {
        beside: data.after(features.Pretrained(models=[str(bert)], beside=beside), context=context)
        for beside in ("others", "all", "nothing")
    }
    question, answer = (np.array([text_vector(bert, text) for text in x[name]]) for name in KINDS)
    vectors = np.column_stack([question, answer, np.sum(question * answer, axis=1)])
    np.testing.assert_allclose(found["nothing"].x, vectors, atol=1e-5)
    plain = data.after(features.Columns(), context=context)
    np.testing.assert_allclose(found["all"].x, np.hstack([plain.x, vectors]), atol=1e-5)
    others = pd.DataFrame(found["others"].x, columns=found["others"].names)
    assert [name for name in others if "vector" not in name] == [n for n in plain.names if n[:4] in ("amou", "city")]
    np.testing.assert_allclose(others["amount"], x.amount)
    np.testing.assert_allclose(others["answer:vector 2"], answer[:, 1], atol=1e-5)
    assert len({each.chain[0] for each in found.values()}) == 1, "candidates share the encoder"


def test_two_encoders_side_by_side(bert, tmp_path):
    (x, y), both = tickets(9, 0), [bert, write_bert(tmp_path, seed=1)]
    step = features.Pretrained(models=list(map(str, both)))
    found = problem(x[["question"]], y, kinds={"question": "text"}).after(step, context=Context())
    expected = np.concatenate([text_vector(folder, x.question[0]) for folder in both]) / np.sqrt(2)
    np.testing.assert_allclose(found.x[0], expected, atol=1e-5)


@pytest.mark.parametrize("pool_rows", [40, 600])
def test_folds_encode_each_row_once_and_the_run_needs_nothing_else(bert, tmp_path, encoded, pool_rows):
    (x, y), (pool, _), (test, truth) = tickets(60, 0), tickets(pool_rows, 1), tickets(50, 2)
    settings = {"models": str(shutil.copytree(bert, tmp_path / "bert")), "folds": 3}
    model = bbtf.Classifier("pretrained-logistic", settings=settings, kinds=KINDS, estimate=True)
    probabilities = model.fit(x, y, unlabeled=pool).predict_proba(test)
    assert model.score(test, truth) > 0.9
    assert sorted(encoded) == sorted({text.encode() for frame in (x, pool) for name in KINDS for text in frame[name]})
    assert sum(isinstance(layer, Embed) for layer in model.keras_model_.layers) == 1

    shutil.rmtree(tmp_path / "bert")
    model.save(tmp_path / "run")
    np.testing.assert_allclose(bbtf.load(tmp_path / "run").predict_proba(test), probabilities, atol=1e-5)
    served = Runner.open(tmp_path / "run")
    np.testing.assert_allclose(served.answer(next(read_rows(test[:1], served.schema)))[1], probabilities[:1], atol=1e-4)
    stored = tf.train.list_variables(str(tmp_path / "run/saved_model/variables/variables"))
    assert [shape for _, shape in stored].count([2, 16, 48]) == 1


def test_a_large_pool_is_sampled(bert, encoded):
    (x, y), pool = tickets(10, 0), tickets(3000, 1)[0].assign(question=[f"red {n:04}" for n in range(3000)])
    found = problem(x, y, pool).after(features.Pretrained(models=[str(bert)], rows=700), context=Context())
    assert len(found.pool.sample(3000)) == 700
    assert sum(text.startswith(b"red") and text[4:].isdigit() for text in encoded) == 700
    late = problem(x, y, pool).after(features.Pretrained(models=[str(bert)]), context=Context(clock=Clock(deadline=0)))
    assert len(late.pool) == 512


def test_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(memory, "REMEMBERED_CELLS", 4)
    kept, asked = memory.Memory(width=1, step=2), []
    for word in ("abca", "cde", "aed"):
        items = np.array(list(word), object)

        def encode(chosen, items=items):
            asked.extend(items[chosen])
            return np.array([[ord(item)] for item in items[chosen]])

        assert kept.vectors(items, encode)[:, 0].tolist() == list(map(ord, word))
    assert "".join(asked) == "abcdeed"


@pytest.mark.parametrize(
    "black, white, dtype", [(0, 255, "u1"), (0, 255, "f8"), (0, 1, "f4"), (-1, 1, "f4"), (0, 4096, "u2")]
)
def test_image_arrays_of_any_range(vit, black, white, dtype):
    images = np.random.default_rng(0).integers(256, size=(6, 12, 12, 3))
    images[0] = images[0] % 2  # It would pass for an image of 0 to 1 if each were judged alone.
    x = (black + images * ((white - black) / 255)).astype(dtype)
    step = features.Pretrained(models=[str(vit)], resolution=12)
    found = problem(x, np.arange(6) % 2, kinds={}).after(step, context=Context())
    np.testing.assert_allclose(found.x, [image_vector(vit, image) for image in images], atol=1e-3)


def test_refusals(bert, vit):
    x, y = tickets(12, 0)
    for steps, rows, message in [
        ([features.Pretrained(models=[str(vit)])], x, "is not for text"),
        ([features.Pretrained(models=[str(bert)])], np.zeros((12, 8, 8)), "is not for images"),
        ([features.Pretrained()], np.zeros((12, 8)), "needs a text column"),
        ([features.Pretrained()], np.zeros((12, 3, 8, 8)), "channels last"),
        ([features.Standardize(), features.Pretrained(models=[str(bert)])], x, "must come first"),
    ]:
        model = bbtf.Classifier(Recipe(features=steps, classifier=models.Logistic()), kinds=KINDS if rows is x else {})
        with pytest.raises(bbtf.InputError, match=message):
            model.fit(rows, y)


def test_a_config_pins_the_revision(tmp_path, capsys):
    (x, y), folder = tickets(30, 0), write_bert(tmp_path / "bert")
    x.assign(label=y).to_csv(tmp_path / "train.csv", index=False)
    train = ["train", str(tmp_path / "train.csv"), "--kind", "question=text", "--out"]
    assert main([*train, str(tmp_path / "a"), "--model", "pretrained-logistic", "--set", f"models={folder}"]) == 0
    config = json.loads((tmp_path / "a/config.json").read_text())
    assert config["recipe"]["features"][0]["models"] == [fetch(str(folder)).pinned]
    write_bert(folder, seed=1)
    assert main([*train, str(tmp_path / "b"), "--config", str(tmp_path / "a/config.json")]) == 2
    assert "is no longer revision" in capsys.readouterr().err
