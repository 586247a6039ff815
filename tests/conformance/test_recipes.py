"""What every recipe promises. The TOML files beside this one list the recipes, with settings that keep them quick."""

import numpy as np
import pandas as pd
import pytest

import bbtf
from bbtf.data import Rows
from bbtf.runs.runner import Runner
from bbtf.zoo import RECIPES, Recipe


def stripes(rows, seed):
    """Small images whose class is the direction of their stripes."""
    rng, y = np.random.default_rng(seed), np.arange(rows) % 3
    down, across = np.mgrid[:12, :12]
    waves = np.sin(1.5 * np.stack([down, across, down + across])[y] + rng.uniform(0, 6, (rows, 1, 1)))
    return (128 + 80 * waves[..., None] + 15 * rng.standard_normal((rows, 12, 12, 3))).astype("f4"), y


def tints(rows, seed):
    """Small images whose class is their strongest color, which even an encoder with random weights can tell."""
    y = np.arange(rows) % 3
    return (np.random.default_rng(seed).uniform(0, 120, (rows, 12, 12, 3)) + 120 * np.eye(3)[y, None, None]).astype(
        "f4"
    ), y


def rays(rows, seed):
    """Each class is strong along its own two directions, so sign-blind features can tell them apart too."""
    rng, y = np.random.default_rng(seed), np.arange(rows) % 3
    sources = 0.4 * rng.standard_normal((rows, 12))
    for offset in (0, 3):
        sources[np.arange(rows), y + offset] += rng.uniform(2, 5, rows)
    return (sources @ np.linalg.qr(np.random.default_rng(0).standard_normal((12, 12)))[0]).astype("f4"), y


def phrases(rows, seed):
    """One word of each text tells its class."""
    rng, y = np.random.default_rng(seed), np.arange(rows) % 3
    filler = ["my", "the", "please", "today", "again", "café", "why", "is", "late", "new", "还没有", "help"]
    topics = [["card", "cards"], ["refund", "refunded"], ["transfer", "transfers"]]
    texts = [" ".join(rng.permutation([*rng.choice(filler, 6), rng.choice(topics[k])])) for k in y]
    return pd.DataFrame({"text": texts}), y


def raw(x):
    if isinstance(x, pd.DataFrame):
        return Rows(np.zeros((len(x), 0), "f4"), {"text": pd.Categorical(x.text)})
    return Rows(x)


def extreme(x):
    if isinstance(x, pd.DataFrame):
        return pd.DataFrame({"text": ["", None, "🙂", "long " * 10_000]})
    return np.stack([np.full_like(x[0], value) for value in (0, 1e6, -1e30)])


def test_every_recipe_is_listed(quick):
    assert sorted(quick) == sorted(RECIPES)


@pytest.mark.parametrize("name", sorted(RECIPES))
def test_recipe(name, quick, tmp_path):
    recipe = RECIPES[name].recipe
    assert Recipe.from_json(recipe.to_json()) == recipe
    make = {"images": stripes, "text": phrases, "text or images": tints, "vectors": rays}[recipe.input]
    (x, y), (pool, _), (test, truth) = make(45, 0), make(600, 1), make(90, 2)
    model, twin = (bbtf.Classifier(name, settings=quick[name], seed=3).fit(x, y, unlabeled=pool) for _ in range(2))
    probabilities = model.predict_proba(test)

    assert np.mean(model.predict(test) == truth) >= (1 / 3 if name == "majority" else 0.85), "it learns"
    np.testing.assert_array_equal(twin.predict_proba(test), probabilities, "the same seed gives the same answer")

    order = np.random.default_rng(0).permutation(len(test))
    for rows in (order[:1], order[:7], order):
        np.testing.assert_allclose(
            model.predict_proba(test.take(rows, axis=0)), probabilities[rows], atol=1e-4, err_msg="its batch"
        )

    extremes = model.predict_proba(extreme(test))
    np.testing.assert_allclose(extremes.sum(1), 1, atol=1e-4, err_msg="extreme rows")

    model.save(tmp_path / "run")
    np.testing.assert_allclose(bbtf.load(tmp_path / "run").predict_proba(test), probabilities, atol=1e-5)
    exported = Runner.open(tmp_path / "run")
    chosen, served = exported.answer(raw(test))
    np.testing.assert_allclose(served, probabilities, atol=1e-4)
    np.testing.assert_array_equal(chosen, model.predict(test))
    np.testing.assert_allclose(exported.answer(raw(test[:1]))[1], probabilities[:1], atol=1e-4)
    np.testing.assert_allclose(exported.embed(raw(test)), model.transform(test), atol=1e-3, rtol=1e-3)
