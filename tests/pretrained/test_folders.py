"""Folders of images, wherever a file goes."""

import json
import os

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from PIL import Image

import bbtf
from bbtf.cli import main
from bbtf.data import digest, limits, read_rows, read_training
from bbtf.data.formats import images

COLORS = {"blue": (30, 40, 220), "red": (220, 40, 30)}


def paint(path, color="red", seed=0):
    rng = np.random.default_rng(seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.uint8(COLORS[color] + rng.integers(-30, 30, (*rng.integers(10, 50, 2), 3)))).save(path)
    return path


def cli(*args):
    return main(list(map(str, args)))


@pytest.fixture(scope="module")
def photos(tmp_path_factory, vit):
    root = tmp_path_factory.mktemp("photos")
    for n in range(12):
        color, suffix = list(COLORS)[n % 2], ["jpg", "PNG", "webp"][n % 3]
        paint(root / "labeled" / color / f"{n}.{suffix}", color, n)
        paint(root / "pool" / ("2024/May" if n < 4 else "") / f"{color} {n}.{suffix}", color, 100 + n)
    for stray in ("labeled/.DS_Store", "labeled/red/._1.jpg", "labeled/__MACOSX/1.jpg", "pool/notes.txt"):
        (root / stray).parent.mkdir(exist_ok=True)
        (root / stray).write_text("stray")
    model = ["--model", "pretrained-logistic", "--set", f"models={vit}", "--set", "resolution=12"]
    assert cli("train", root / "labeled", "--unlabeled", root / "pool", *model, "--out", root / "run") == 0
    return root


def test_a_file_and_its_bytes_get_the_same_answer(photos, tmp_path, capsys):
    assert cli("predict", photos / "run", photos / "pool", "--out", tmp_path / "out.csv") == 0
    assert "skipped 1 file(s) that are not JPEG, PNG or WebP: notes.txt" in capsys.readouterr().err
    found = pd.read_csv(tmp_path / "out.csv")
    assert list(found.id) == sorted(found.id) and len(found) == 12 and found.id[0] == "2024/May/blue 0.jpg"
    assert all(label in name for name, label in zip(found.id, found.label, strict=True))
    paths = [photos / "pool" / name for name in found.id]
    saved = tf.saved_model.load(str(photos / "run/saved_model"))
    served = saved.signatures["serving_default"](image=tf.constant([path.read_bytes() for path in paths]))
    np.testing.assert_allclose(served["probabilities"], found[["p_blue", "p_red"]], atol=1e-5)
    model = bbtf.load(photos / "run")
    for source, rows in [(photos / "pool", slice(None)), (paths[::-1], slice(None, None, -1)), (paths[3], slice(3, 4))]:
        np.testing.assert_allclose(model.predict_proba(source), served["probabilities"][rows], atol=1e-5)


def test_evaluate_embed_and_export(photos, tmp_path, capsys):
    assert cli("evaluate", photos / "run", photos / "labeled", "--json") == 0
    assert json.loads(capsys.readouterr().out).items() >= {"accuracy": 1, "rows": 12}.items()
    assert cli("embed", photos / "run", photos / "pool", "--out", tmp_path / "out.npy") == 0
    assert np.load(tmp_path / "out.npy").shape == (12, 16)
    assert cli("export", photos / "run", tmp_path / "served") == 0


def test_suggested_paths_can_be_labeled_and_trained_on(photos, tmp_path):
    assert cli("suggest", photos / "run", photos / "pool", "-n", 12, "--out", tmp_path / "next.csv") == 0
    sheet = pd.read_csv(tmp_path / "next.csv")
    assert list(sheet.image) == [str(photos / "pool" / name) for name in sheet.id] and len(sheet) == 12
    sheet.assign(label=["green", "green", *[""] * 10]).to_csv(tmp_path / "next.csv", index=False)
    data = read_training([photos / "labeled", tmp_path / "next.csv"])
    assert (data.classes, len(data.pool)) == (("blue", "green", "red"), 10)
    assert list(map(str, data.labeled.strings["image"][data.y == 1])) == list(sheet.image[:2])


@pytest.mark.parametrize("name, settings", [("patch-kmeans", {"units": 8, "rows": 500}), ("logistic", {})])
def test_recipes_on_pixels_take_a_folder(photos, name, settings, tmp_path):
    model = bbtf.Classifier(name, settings=settings)
    model.fit(photos / "labeled", unlabeled=photos / "pool").save(tmp_path / "run")
    paths = sorted((photos / "pool").glob("* *"))
    assert list(bbtf.load(tmp_path / "run").predict(paths)) == [path.name.split()[0] for path in paths]


def test_a_list_of_files_takes_labels_of_any_type(photos):
    paths = sorted((photos / "pool").glob("* *"))
    y = [int("red" in path.name) for path in paths]
    assert list(bbtf.Classifier("logistic").fit(paths, y, unlabeled=paths[:2]).predict(pd.Series(paths))) == y


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.9])
def test_a_broken_image_is_named(photos, tmp_path, suffix, kept):
    path = paint(tmp_path / "pool" / f"cut.{suffix}")
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(bbtf.InputError, match=rf"pool/cut\.{suffix}"):
        read_training([photos / "labeled"], [tmp_path / "pool"])


@pytest.mark.parametrize("size, message", [((9000, 9000), "81,000,000 pixels"), ((40_000, 1), "along a side")])
def test_a_bomb_is_named(photos, tmp_path, size, message):
    Image.new("1", size).save(tmp_path / "bomb.png")
    with pytest.raises(bbtf.InputError, match=rf"bomb\.png: .*{message}"):
        read_training([photos / "labeled"], [tmp_path])


def test_other_refusals(photos, tmp_path, monkeypatch):
    np.savez(tmp_path / "rows.npz", x=np.eye(4), y=[0, 0, 1, 1])
    for labeled, pool, message in [
        (tmp_path, [], "is a folder with no JPEG, PNG or WebP images. It has rows.npz"),
        (photos / "labeled/red", [], "one subfolder for each class"),
        (photos / "labeled", [tmp_path / "rows.npz"], "must be a folder of them"),
        (tmp_path / "rows.npz", [photos / "pool"], "holds image files, but the labeled rows are a table"),
    ]:
        with pytest.raises(bbtf.InputError, match=message):
            read_training([labeled], pool)
    monkeypatch.setattr(limits, "IMAGE_BYTES", 10)
    with pytest.raises(bbtf.InputError, match="bytes, and the limit is 10"):
        read_training([photos / "labeled"])


def test_links_odd_names_and_the_digest(tmp_path):
    for color in COLORS:
        paint(tmp_path / color / os.fsdecode(b"caf\xe9.png"), color)
    (tmp_path / "red/loop").symlink_to(tmp_path)
    data = read_training([tmp_path])
    assert list(data.labeled.ids) == ["blue/caf\\xe9.png", "red/caf\\xe9.png"]
    before = digest(data)
    paint(data.labeled.strings["image"][0], seed=1)
    assert digest(read_training([tmp_path])) != before


def test_prediction_reads_a_few_files_at_a_time(photos, monkeypatch):
    schema = read_training([photos / "labeled"]).schema
    monkeypatch.setattr(images, "CHUNK_FILES", 5)
    assert list(map(len, read_rows(photos / "pool", schema))) == [5, 5, 2]
    monkeypatch.setattr(images, "CHUNK_BYTES", 1)
    assert list(map(len, read_rows(photos / "pool", schema))) == [1] * 12
