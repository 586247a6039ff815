"""`auto` on texts and images, with a tiny encoder and with none."""

import json

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from PIL import Image

import bbtf
from bbtf.cli import main
from bbtf.features.pretrained import DEFAULT_MODELS
from bbtf.pretrained import Unavailable

QUICK = {"folds": 2, "probe_rows": 0}


def tickets(rows, seed):
    rng = np.random.default_rng(seed)
    colors = rng.choice(["red", "blue"], rows)
    texts = [f"{color} {color} card {color} <b>{''.join(rng.choice(list('abcdef'), 5))}" for color in colors]
    return pd.DataFrame({"text": texts}), colors


def test_texts_use_the_encoder_and_the_config_pins_it(bert, tmp_path):
    (x, y), (new, truth) = tickets(30, 0), tickets(40, 2)
    y[4] = "red" if y[4] == "blue" else "blue"
    model = bbtf.Classifier(settings=QUICK, pretrained=bert).fit(x, y, unlabeled=tickets(200, 1)[0])
    assert {one["name"] for one in model.report_["candidates"]} >= {
        "pretrained-discriminant",
        "ngram-svm without the pool",
    }
    assert model.score(new, truth) > 0.9 and model.run_.config["policy"]["pretrained"].startswith(f"{bert}@")
    model.save(tmp_path / "run")
    served = tf.saved_model.load(tmp_path / "run/saved_model").signatures["serving_default"]
    np.testing.assert_allclose(served(text=tf.constant(new.text))["probabilities"], model.predict_proba(new), atol=1e-4)
    assert x.text[4].replace("<b>", "&lt;b&gt;") in (tmp_path / "run/report.html").read_text()


def test_with_no_network_training_goes_on_unless_the_model_was_named():
    x, y = tickets(30, 0)
    model = bbtf.Classifier(settings=QUICK).fit(x, y)
    assert "encoder isn't cached" in model.report_["verdict"][-1] and model.score(*tickets(40, 2)) > 0.9
    assert model.run_.config["policy"]["pretrained"] == "none"
    with pytest.raises(Unavailable):
        bbtf.Classifier(pretrained=DEFAULT_MODELS["text"]).fit(x, y)
    with pytest.raises(bbtf.InputError, match="for this recipe"):
        bbtf.Classifier("forest", pretrained="some/model").fit(x, y)


def test_a_folder_of_images_with_a_pool(vit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for index in range(150):
        bright = index % 2 if index != 4 else 1
        folder = tmp_path / (f"labeled/{index % 2}" if index < 30 else "pool")
        folder.mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(90, size=(16, 20, 3)) + np.roll([160, 0, 0], bright)
        Image.fromarray(np.uint8(pixels)).save(folder / f"{index:03}.png")
    assert main(["train", "labeled", "--unlabeled=pool", f"--pretrained={vit}", "--set=folds=2", "--out=run"]) == 0
    report = json.loads((tmp_path / "run/report.json").read_text())
    assert {one["name"] for one in report["candidates"]} >= {"pretrained-discriminant", "patches"}
    assert (
        report["suspects"][0]["id"] == "0/004.png"
        and report["suspects"][0]["picture"] in (tmp_path / "run/report.html").read_text()
    )
    assert np.mean(bbtf.load("run").predict("pool") == np.arange(120) % 2) > 0.95
