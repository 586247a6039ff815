"""The verdict and the confidence against new rows, on data that tempts them to be wrong."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
import tf_keras
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import bbtf
from bbtf import InputError, features, models
from bbtf.auto import Training
from bbtf.cli import main
from bbtf.data import from_arrays
from bbtf.evaluation.metrics import Answers
from bbtf.runs.job import Job
from bbtf.training import Context
from bbtf.validation.averaging import typical_rows

QUICK = {"steps": 100}
seeds = st.integers(0, 10_000)


def weak(rows, columns=30, shift=0.4, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(rows) % 2
    return rng.normal(size=(rows, columns)) + shift * y[:, None] * (np.arange(columns) < 3), y


def walk(rows, seed):
    """Features and label wander apart from each other, so only a row's neighbors in time predict it."""
    values = lfilter([0.4], [1, -0.92], np.random.default_rng(seed).normal(size=(rows, 11)), axis=0)
    return pd.DataFrame(values[:, 1:]).add_prefix("v"), values[:, 0] > 0


def prepared(x, y, pool=None, groups=None):
    return Training(Job.resolve("majority").recipe, from_arrays(x, y, pool, groups=groups), Context(), estimate=True)


def holds(model, x, y):
    return model.report_["estimate"]["low"] - 0.02 <= model.score(x, y) <= model.report_["estimate"]["high"] + 0.02


@settings(max_examples=12)
@given(seeds, st.sampled_from([0, 0.01, 0.4]), st.sampled_from([2, 5, 20]), st.booleans())
def test_repeated_measurements_stay_in_one_fold(seed, noise, repeats, with_pool):
    rng, (x, y) = np.random.default_rng(seed), weak(300 // repeats, seed=seed)
    subject = rng.permutation(np.arange(300) % len(y))
    training = prepared(x[subject] + noise * rng.normal(size=(300, 30)), y[subject], weak(400 * with_pool, seed=1)[0])
    assert training.found["copies"]["rows"] == 300 and training.found["copies"]["groups"] >= 0.8 * len(y)
    assert not any(set(subject[train]) & set(subject[held]) for train, held in training.splits().folds)


def test_copies_are_found_among_many_rows_in_texts_and_across_the_users_groups():
    x, y = weak(3000)
    assert prepared(np.tile(x, (2, 1)), np.tile(y, 2)).found["copies"]["groups"] == 3000
    assert prepared(np.tile(x[:90], (2, 1)), np.tile(y[:90], 2), groups=np.arange(180) // 2).facts.groups == 45
    words = np.random.default_rng(0).choice([f"w{k}" for k in range(300)], (60, 12))
    texts = pd.DataFrame({"text": [" ".join(row) + end for end in ("", " thanks") for row in words]})
    assert prepared(texts, np.tile(y[:60], 2)).found["copies"]["groups"] == 60


@settings(max_examples=8)
@given(seeds, st.booleans())
def test_independent_rows_are_left_alone(seed, with_pool):
    rng, (x, y) = np.random.default_rng(seed), weak(900, 8, 2, seed)
    few = pd.DataFrame(rng.choice(["a", "b", "c"], (900, 3)), columns=list("xyz"))
    tight = 9 * rng.normal(size=(30, 20))[np.arange(900) % 30] + rng.normal(size=(900, 20))
    cases = {
        "sorted by class": (x, y, np.argsort(y[:300])),
        "sorted by a column": (x, y, np.argsort(x[:300, 0])),
        "a few discrete columns": (few, np.array((few.x == few.y) | (few.z == "a")), np.arange(300)),
        "many tight classes, sorted": (tight, np.arange(900) % 30, np.argsort(np.arange(300) % 30)),
    }
    for name, (rows, labels, order) in cases.items():
        rows = pd.DataFrame(rows)
        assert not prepared(rows.iloc[order], labels[order], rows[300:] if with_pool else None).found, name


def test_copies_are_left_alone_if_the_pool_repeats_them_too():
    x, y = weak(60)
    assert not prepared(np.tile(x, (3, 1)), np.tile(y, 3), np.tile(x, (5, 1))).found


def test_the_verdict_on_copies_is_for_new_rows():
    x, y = weak(60)
    model = bbtf.Classifier(settings=QUICK).fit(np.tile(x, (2, 1)), np.tile(y, 2))
    assert holds(model, *weak(2000, seed=2)) and "120 labeled rows are copies" in " ".join(model.report_["verdict"])


@settings(max_examples=6)
@given(seeds)
def test_time_order_is_found_in_the_file_or_by_a_date(seed):
    (x, y), order = walk(600, seed), np.random.default_rng(seed).permutation(600)
    dated = x.assign(day=pd.date_range("2020", periods=600))
    assert prepared(x, y).found["order"] == {"column": None}
    assert "order" not in prepared(x[::2], y[::2], x[1::2]).found, "new rows lie between the labeled ones"
    training = prepared(dated.iloc[order], y[order])
    assert training.found["order"] == {"column": "day"}
    assert all(order[train].max() + 20 < order[held].min() for train, held in training.splits().folds)


def test_labels_that_can_be_read_off_the_date_count_as_time_order():
    x = pd.DataFrame(weak(600)[0]).add_prefix("v").assign(day=pd.date_range("2020", periods=600))
    assert prepared(x, walk(600, 0)[1]).found == {"order": {"column": "day"}}
    assert not prepared(x, np.arange(600) < 300).found


def test_each_class_may_have_its_own_timeline():
    folds = prepared(walk(600, 0)[0], np.arange(600) // 200).splits().folds
    assert all(np.ptp(np.bincount(held // 200, minlength=3)) < 45 for _, held in folds)


def test_the_verdict_on_rows_in_time_order_is_for_later_rows():
    x, y = walk(3400, 0)
    model = bbtf.Classifier(settings=QUICK).fit(x[:400], y[:400])
    assert holds(model, x[400:], y[400:]) and "neighbors in the file" in " ".join(model.report_["verdict"])


def test_with_time_and_a_pool_the_model_has_learned_from_the_newest_rows(tmp_path, capsys):
    rng = np.random.default_rng(0)

    def rows(when):
        x = pd.DataFrame(rng.normal(size=(len(when), 4))).add_prefix("v").assign(v2=7 * when)
        return x.assign(label=((x.v0 > 0) ^ (x.v2 > 6)).astype(int))

    rows(np.sort(rng.random(350))).assign(t=range(350)).to_csv(tmp_path / "a.csv", index=False)
    rows(rng.random(500)).drop(columns="label").to_csv(tmp_path / "pool.csv", index=False)
    options = [f"--unlabeled={tmp_path}/pool.csv", "--time=t", "--set=steps=100", f"--out={tmp_path}/run"]
    assert main(["train", f"{tmp_path}/a.csv", *options]) == 0
    recent = rows(rng.uniform(6.3 / 7, 1, 500))
    assert bbtf.load(tmp_path / "run").score(recent.drop(columns="label"), recent.label) > 0.7


def test_hard_rows_count_only_as_often_as_they_occur_in_the_pool():
    rng = np.random.default_rng(0)
    sure = rng.uniform(0.5, 1, 2000)
    pool, held = np.c_[sure, 1 - sure][None], np.r_[rng.uniform(0.5, 1, 2000), rng.uniform(0.5, 0.6, 2000)]
    answers = Answers((rng.random(4000) > held) * 1, np.zeros(4000, int), np.c_[held, 1 - held])
    mixed = typical_rows(answers, rng.permutation(4000), pool)
    assert np.mean(answers.y[mixed] == 0) == pytest.approx(0.75, abs=0.02)
    appended = typical_rows(answers, np.arange(4000), pool)
    assert appended.max() < 2010 and len(appended) > 1980
    assert len(typical_rows(answers[np.arange(2000)], np.arange(2000), pool)) == 2000


def test_with_no_pool_the_estimate_includes_what_the_last_labels_add():
    model = bbtf.Classifier(settings={"network_labels": 999}).fit(*weak(120, 40, 1.2))
    assert 0 < model.report_["averaging_gain"] < 0.05 and holds(model, *weak(3000, 40, 1.2, seed=1))


@pytest.mark.parametrize(
    "options",
    [
        {"time_limit": 0.01},
        {"model": bbtf.Recipe(features=[features.LearnedMetric(when="always")], classifier=models.KernelRidge())},
        {"model": bbtf.Recipe(features=[features.Select(keep=10, by="f-test")], classifier=models.Logistic())},
    ],
    ids=["no time", "a learned metric", "selected columns"],
)
def test_confidence_never_comes_from_rows_that_a_step_has_seen(options):
    x, y = weak(2000, 200, 0, seed=1)
    p = bbtf.Classifier(**options).fit(*weak(200, 200, 0)).predict_proba(x)
    assert p.max(1).mean() < np.mean(p.argmax(1) == y) + 0.12


def test_a_config_never_replaces_a_layers_weights_by_random_ones(blobs):
    layer = tf_keras.layers.Dense(3, kernel_initializer=tf_keras.initializers.GlorotUniform(0))
    layer.build((None, 12))
    config = json.loads(json.dumps(Job.resolve(bbtf.Recipe(features=[layer], classifier=models.Logistic())).to_json()))
    with pytest.raises(InputError, match="doesn't hold the weights"):
        Job.resolve(config=config)
    with pytest.raises(InputError, match="would be random"):
        bbtf.Classifier(bbtf.Recipe(features=[tf_keras.layers.Dense(3)], classifier=models.Logistic())).fit(*blobs(30))


def test_the_callers_warning_filters_are_left_alone():
    before = list(warnings.filters)
    for seed in range(3):
        bbtf.Classifier("forest", estimate=True, seed=seed, settings={"trees": 30}).fit(*weak(200, 8))
        assert warnings.filters == before


def test_the_pool_gets_no_credit_for_what_a_scaling_does():
    rng, y = np.random.default_rng(0), np.arange(800) % 2
    curves = np.exp(3 * rng.normal(size=(800, 1))) * (50 + np.outer(2 * y - 1, np.hanning(12)) + rng.random((800, 12)))
    report = bbtf.Classifier().fit(curves[:100], y[:100], unlabeled=curves[100:]).report_
    assert report["supervised"]["value"] > 0.95 and report["unlabeled_gain"]["low"] <= 0
