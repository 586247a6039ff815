"""Settings, config files, and what `auto` makes of awkward data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bbtf
from bbtf import InputError, features, layers, models
from bbtf.auto import Training
from bbtf.cli import main
from bbtf.data import ReadOptions, from_arrays
from bbtf.runs.job import Job, read_config
from bbtf.training import Context, FeatureLearner
from bbtf.zoo import RECIPES, Recipe

QUICK = {"steps": 100, "folds": 2}


def test_settings_reach_the_right_part():
    recipe = Job.resolve(
        "sparse-filter-mlp", {"steps": 7, "sparse-filtering.steps": 9, "units": "11", "members": 2}
    ).recipe
    filtering = recipe.parts()["sparse-filtering"]
    assert (recipe.classifier.steps, filtering.steps, filtering.units, recipe.members) == (7, 9, 11, 2)
    network = Job.resolve("zca-mlp", {"hidden": 8, "max_norm": "none", "decay": "none"}).recipe.classifier
    assert (network.hidden, network.max_norm, network.decay) == ((8,), None, "none")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dropuot": 0.1}, "did you mean 'dropout'"),
        ({"dropout": 2}, "mlp.dropout = 2"),
        ({"learning_rate": float("inf")}, "finite"),
        ({"scale": "each"}, "ambiguous"),
        ({"members": 0}, "members"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        Job.resolve("sparse-filter-mlp", settings)


def test_config_files(tmp_path):
    path = tmp_path / "job.toml"
    path.write_text(
        'seed = 4\n[recipe]\nfeatures = ["zca", {kind = "pca"}]\nclassifier = "logistic"\n[set]\npca.components = 3'
    )
    job = Job.resolve(config=read_config(path))
    assert job.recipe == Recipe(features=[features.Zca(), features.Pca(components=3)], classifier=models.Logistic())
    assert Job.resolve(config=job.to_json()) == job
    assert (job.seed, Job.resolve(config=read_config(path), seed=0).seed) == (4, 0)
    path.write_text("modle = 'mlp'")
    with pytest.raises(InputError, match="unknown key 'modle'"):
        read_config(path)


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[1].glob("configs/*.toml")), ids=lambda path: path.stem)
def test_shipped_configs_change_a_recipe(path):
    assert Job.resolve(config=read_config(path)).recipe not in [entry.recipe for entry in RECIPES.values()]


@pytest.mark.parametrize("pool_rows", [0, 600])
def test_no_step_of_a_fold_sees_its_held_out_rows(blobs, pool_rows):
    x, y = blobs(20, width=3)
    x[:, 0], seen = np.arange(20) + 1000, []

    class Spy(FeatureLearner):
        uses_labels = True

        def fit(self, data, context):
            assert data.held is None
            seen.append({int(value) for value in np.r_[data.x[:, 0], data.pool.sample(10_000)[:, 0]] if value >= 1000})
            return layers.UnitLength()

    recipe = Recipe(features=[Spy()], classifier=models.Majority(), folds=4)
    pool = blobs(pool_rows, width=3)[0] if pool_rows else None
    model = bbtf.Classifier(recipe, metric="mcc").fit(x, y, unlabeled=pool)
    assert model.report_["scored_rows"] == 20
    assert sorted(map(len, seen)) == [15, 15, 15, 15, 20]


def test_no_step_sees_the_pool_rows_that_the_folds_are_compared_on(blobs):
    data = from_arrays(*blobs(30), blobs(1600, seed=1)[0], ReadOptions())
    splits = Training(RECIPES["auto"].recipe, data, Context()).splits()
    spared, seen = splits.spared, np.concatenate([rows.features for rows in splits.problem(0, True).pool.blocks(2000)])
    assert len(spared) == 100 and sorted([*seen[:, 0], *data.pool.features[spared, 0]]) == sorted(
        data.pool.features[:, 0]
    )


def test_auto_scores_only_the_rows_that_it_held_out(blobs):
    model = bbtf.Classifier(settings={"steps": 100, "held_out": 100, "tables": False}).fit(*blobs(500, classes=2))
    assert model.report_["scored_rows"] == 100 and model.report_["estimate"]["value"] > 0.9
    assert {path[:6] for path in model.report_["steps"]} == {"fold 1", "fold 2"}
    assert model.score(*blobs(60, seed=1, classes=2)) > 0.9


def test_selection_inside_the_folds_scores_chance_on_noise():
    rng = np.random.default_rng(0)
    recipe = Recipe(features=[features.Select(keep=10, by="f-test")], classifier=models.Logistic())
    report = bbtf.Classifier(recipe, estimate=True).fit(rng.standard_normal((80, 1000)), np.arange(80) % 2).report_
    assert report["estimate"]["low"] < 0.5 < report["estimate"]["high"]
    assert "not clearly better than guessing" in report["verdict"][1]


def test_auto_with_a_class_of_one_row_and_a_huge_scale(blobs):
    (x, y), (test, truth) = blobs(101, classes=2), blobs(60, seed=1, classes=2)
    y[-1], x[-1] = 2, 9
    small, large = (bbtf.Classifier(settings=QUICK).fit(scale * x, y) for scale in (1, 1000))
    assert small.predict_proba(test).shape == (60, 3) and small.report_["scored_rows"] == 101
    assert small.score(test, truth) == large.score(1000 * test, truth) == 1


@pytest.mark.parametrize("x", [[[0.0], [1.0]], np.zeros((6, 3))], ids=["two rows", "constant"])
def test_auto_on_next_to_nothing(x):
    model = bbtf.Classifier(settings=QUICK).fit(x, np.arange(len(x)) % 2)
    np.testing.assert_allclose(model.predict_proba(x).sum(1), 1, atol=1e-5)


def test_auto_says_when_the_pool_is_noise(blobs):
    (x, y), (test, truth) = blobs(60), blobs(90, seed=1)
    model = bbtf.Classifier(settings=QUICK).fit(x, y, unlabeled=np.random.default_rng(0).standard_normal((600, 12)))
    assert model.score(test, truth) == 1
    assert model.report_["fell_back"] and model.report_["unlabeled_gain"]["low"] <= 0
    assert "supervised model" in model.report_["verdict"][2] and "look unlike" in model.report_["verdict"][3]


def test_auto_gains_from_a_pool_that_shows_where_the_classes_lie():
    rng, y = np.random.default_rng(0), np.arange(3000) % 3
    x = 0.2 * rng.standard_normal((3, 320))[y] + rng.standard_normal((3000, 320))
    model = bbtf.Classifier(settings={"steps": 300, "folds": 2}).fit(x[:60], y[:60], unlabeled=x[60:2500])
    assert model.score(x[2500:], y[2500:]) > 0.95
    assert model.report_["unlabeled_gain"]["low"] > 0 and "helped" in model.report_["verdict"][2]


def test_the_threshold_is_inside_the_model_and_leaves_the_probabilities_calibrated():
    rng = np.random.default_rng(0)
    y = (rng.random(4000) < 0.06).astype(int)
    x = rng.standard_normal((4000, 3)) + 0.7 * y[:, None]
    plain, tuned = (
        bbtf.Classifier("logistic", metric=metric).fit(x[:1000], y[:1000]) for metric in ("accuracy", "mcc")
    )
    assert tuned.predict(x[1000:]).mean() > 3 * plain.predict(x[1000:]).mean()
    assert tuned.predict_proba(x[1000:])[:, 1].mean() == pytest.approx(0.06, abs=0.015)


def test_every_step_of_the_zoo_has_a_short_kind():
    stored = [entry.recipe.to_json() for entry in RECIPES.values()]
    assert not [
        step for recipe in stored for step in [*recipe["features"], recipe["classifier"]] if ":" in step["kind"]
    ]


def test_a_column_that_is_constant_in_the_pool_still_counts():
    x, pool = np.split(np.random.default_rng(0).standard_normal((900, 3)), [300])
    pool[:, 0] = 0
    assert bbtf.Classifier("logistic").fit(x[:150], x[:150, 0] > 0, unlabeled=pool).score(x[150:], x[150:, 0] > 0) > 0.9


def test_a_class_that_comes_late_does_not_take_every_prediction(blobs, tmp_path):
    x, y = blobs(600)
    order = np.r_[np.flatnonzero(y < 2), np.flatnonzero(y == 2)[:40]]
    pd.DataFrame(x[order]).add_prefix("x").assign(t=np.arange(440), label=y[order]).to_csv(
        tmp_path / "rows.csv", index=False
    )
    options = ["--time=t", "--model=logistic", "--set=c=0.1", "--metric=balanced_accuracy", f"--out={tmp_path}/run"]
    assert main(["train", str(tmp_path / "rows.csv"), *options]) == 0
    assert bbtf.load(tmp_path / "run").score(x, y) > 0.95


def test_a_column_that_spans_all_of_float32(blobs):
    x, y = blobs(40)
    x[:, 0] = np.where(np.arange(40) % 2, 3e38, -3.4e38)
    assert bbtf.Classifier("kernel-ridge").fit(x, y).score(x, y) > 0.9


@pytest.mark.parametrize("pool_rows", [0, 150])
def test_a_taught_network_on_constant_rows(pool_rows, tmp_path):
    np.savez(tmp_path / "rows.npz", x=np.ones((7 + pool_rows, 3)), y=[*np.arange(7) % 2, *[-1] * pool_rows])
    options = ["--model=taught", "--set=steps=10", "--set=folds=2", "--unlabeled-value=-1", "--metric=mcc"]
    assert main(["train", str(tmp_path / "rows.npz"), *options, f"--out={tmp_path}/run"]) == 0
    np.testing.assert_allclose(bbtf.load(tmp_path / "run").predict_proba(np.ones((1, 3))).sum(), 1, atol=1e-5)
