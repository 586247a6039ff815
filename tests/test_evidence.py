"""The report's page, `compare` and `suggest`."""

import base64
import csv
import json
import os
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import bbtf
from bbtf.cli import main
from bbtf.evaluation.suggest import diverse
from bbtf.features import Pca
from bbtf.report.verdict import reading
from bbtf.runs import compare

EXAMPLES = Path(__file__).parents[1] / "examples"
MARKUP = "<script>document.title='run'</script>"


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """The class follows one column, whose name is markup, as one label is. Row 7 is mislabeled."""
    path, rng = tmp_path_factory.mktemp("table") / "rows.csv", np.random.default_rng(0)
    y = np.arange(700) % 2
    frame = pd.DataFrame(
        {"id": [f"r{k}" for k in range(700)], f"<img src=x>{MARKUP}": 5 * y + rng.standard_normal(700)}
    )
    labels = np.where(np.arange(700) == 6, 1 - y, y)
    frame.assign(noise=rng.standard_normal(700), label=[*np.array(["plain", MARKUP])[labels[:80]], *[""] * 620]).to_csv(
        path, index=False
    )
    return path


@pytest.fixture(scope="module")
def run(table):
    options = ["--id=id", "--model=pseudo-label", "--set=steps=200", "--set=folds=2", "--set=hidden=8", "--estimate"]
    assert main(["train", str(table), *options, "--out", str(table.with_name("run"))]) == 0
    return table.with_name("run")


def test_the_report_finds_the_wrong_label_and_the_column_that_matters(run):
    report = json.loads((run / "report.json").read_text())
    assert all(
        report[key]["low"] <= report[key]["value"] <= report[key]["high"]
        for key in ("estimate", "supervised", "unlabeled_gain")
    )
    assert report["unlabeled_gain"]["value"] == pytest.approx(
        report["estimate"]["value"] - report["supervised"]["value"]
    )
    assert (7, "r6") in [(row["row"], row["id"]) for row in report["suspects"][:2]]
    assert MARKUP in report["columns"][0]["name"] and report["columns"][0]["loss"] > 10 * abs(
        report["columns"][1]["loss"]
    )
    assert np.sum(report["confusion"]) == 80 and not report["pool"]["unlike"]


def test_the_page_is_self_contained_and_escapes_users_text(run):
    page = (run / "report.html").read_text()
    headings = [
        "Candidates",
        "Classes",
        "Calibration",
        "Learning curves",
        "Pseudo-labels",
        "Map",
        "Labels to check",
        "Columns that matter",
    ]
    assert re.findall("<h2>(.*?)</h2>", page) == headings
    assert "stroke-dasharray" in page and "&lt;script&gt;" in page
    assert not re.search("<script|<img|<link|https?:", page)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_in_a_browser(run, tmp_path):
    quiet = [
        "disable-gpu",
        "disable-quic",
        "no-first-run",
        "disable-background-networking",
        "disable-component-update",
        "disable-sync",
    ]
    flags = ["headless", *quiet, f"user-data-dir={tmp_path}", "dump-dom", *["no-sandbox"] * (os.geteuid() == 0)]
    command = ["chromium", *(f"--{flag}" for flag in flags), (run / "report.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=200).stdout
    assert "<title>bbtf report: pseudo-label</title>" in dom and "<script" not in dom
    assert dom.count("<svg") == (run / "report.html").read_text().count("<svg") >= 6 and "Expected accuracy" in dom


@pytest.mark.parametrize(
    ("train", "held", "word"),
    [
        ([1, 0.1, 0], [1, 0.5, 0.9], "Overfitting"),
        ([1, 0.9, 0.9], [1, 0.95, 0.95], "Underfitting"),
        ([1, 0.1, 0.1], [1, 0.15, 0.15], "good fit"),
    ],
)
def test_readings_of_learning_curves(train, held, word):
    assert word in reading([[{"train_loss": a, "held_loss": b} for a, b in zip(train, held, strict=True)]])


def test_suggested_rows_are_uncertain_and_can_be_handed_back(table, run, tmp_path):
    assert main(["suggest", str(run), str(table), "-n", "12", "--out", str(tmp_path / "next.csv")]) == 0
    rows, chosen = pd.read_csv(table).set_index("id"), pd.read_csv(tmp_path / "next.csv").set_index("id")
    pd.testing.assert_frame_equal(chosen.drop(columns="label"), rows.loc[chosen.index].drop(columns="label"))
    assert len(set(chosen.index)) == 12 and chosen.label.isna().all() and rows.label[chosen.index].isna().all()
    confidence = pd.Series(bbtf.load(run).predict_proba(table).max(1), rows.index)
    assert confidence[chosen.index].max() < confidence.quantile(0.15)

    chosen.assign(label="plain").to_csv(tmp_path / "next.csv")
    assert main(["suggest", str(run), str(table), "--out", str(tmp_path / "next.csv")]) == 2, "it holds labels now"
    assert (
        main(["train", str(table), str(tmp_path / "next.csv"), "--id=id", "--model=logistic", f"--out={tmp_path}/run"])
        == 0
    )
    assert bbtf.load(tmp_path / "run").report_["labeled_rows"] == 92


def test_suggestions_cover_every_cluster_before_any_copy():
    embedding = np.repeat(np.eye(3), [20, 2, 2], axis=0)
    assert sorted(embedding[diverse(embedding, np.linspace(1, 0.5, 24), 5)[:3]].argmax(1)) == [0, 1, 2]


def test_compare_shares_pool_steps_and_keeps_finished_entries(table, tmp_path, monkeypatch, capsys):
    (tmp_path / "pca.toml").write_text('[recipe]\nfeatures = ["pca"]\nclassifier = "logistic"')
    monkeypatch.chdir(tmp_path)
    command = ["compare", str(table), "--models=majority,pca.toml", "--sweep=c=0.1,10", "--labels=10", "--out=out"]
    measured, measure, fits, fit = [], compare.measure, [], Pca.fit

    def counted(*arguments):
        measured.append(arguments[2].folds)
        if len(measured) == 3:
            raise KeyboardInterrupt
        return measure(*arguments)

    monkeypatch.setattr(compare, "measure", counted)
    monkeypatch.setattr(Pca, "fit", lambda *arguments: fits.append(1) or fit(*arguments))
    assert main(command) == 130
    assert "majority" in Path("out/leaderboard.csv").read_text()
    assert main(command) == 0
    assert (len(measured), len(fits)) == (7, 1)
    assert all(np.array_equal(folds[0][1], measured[0][0][1]) for folds in measured)
    rows = list(csv.DictReader(Path("out/leaderboard.csv").read_text().splitlines()))
    assert [row["labels"] for row in rows] == ["64"] * 3 + ["10"] * 3
    assert rows[2]["model"] == "majority" and float(rows[0]["low"]) > 0.85 > float(rows[2]["high"])
    assert (
        "pca.toml c=0.1" in capsys.readouterr().out and "number of labels" in Path("out/leaderboard.html").read_text()
    )
    for changed in (["--set=components=1"], []):
        assert main([*command, *changed]) == 0
    assert [row["value"] for row in csv.DictReader(Path("out/leaderboard.csv").read_text().splitlines())] == [
        row["value"] for row in rows
    ]
    assert main([*command, "--seed=1"]) == 2 and main([*command, "--sweep=nope=1"]) == 2


def test_the_learning_curve_example(tmp_path, capsys):
    study = runpy.run_path(str(EXAMPLES / "learning_curves.py"))["main"]
    assert study(str(tmp_path), "--folds=2", "--sweep=hidden=128", "--sweep=dropout=0") == 0
    assert capsys.readouterr().out.count("reaches zero loss") == 2
    board = pd.read_csv(tmp_path / "leaderboard.csv").set_index("model").value
    assert board["relu.toml hidden=128 dropout=0"] > board["linear.toml"]
    assert (tmp_path / "leaderboard.html").read_text().count("validation rows dashed") == 2


def test_the_own_learner_example(blobs, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    import own_learner

    assert own_learner.main() > 0.85
    x, y = blobs(60)
    np.savez(tmp_path / "rows.npz", x=x, y=y)
    assert (
        main(
            [
                "train",
                f"{tmp_path}/rows.npz",
                f"--config={EXAMPLES}/own_learner.toml",
                "--set=count=3",
                f"--out={tmp_path}/run",
            ]
        )
        == 0
    )
    model = bbtf.load(tmp_path / "run")
    assert model.transform(x).shape == (60, 3) and model.score(*blobs(60, seed=1)) > 0.9


def test_an_image_models_page_shows_its_filters(tmp_path):
    images = np.random.default_rng(0).random((20, 8, 8, 3))
    settings = {"units": 20, "size": 3, "rows": 500}
    bbtf.Classifier("patch-kmeans", settings=settings).fit(images, np.arange(20) % 2).save(tmp_path)
    picture = re.search('src="data:image/png;base64,(.*?)"', (tmp_path / "report.html").read_text())[1]
    assert tf.io.decode_png(base64.b64decode(picture)).shape == (2 * 4, 16 * 4, 3)
