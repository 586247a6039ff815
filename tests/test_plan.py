"""What `auto` decides to fit. Nothing here trains."""

import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bbtf import features, models
from bbtf.auto import Auto, Policy
from bbtf.auto.facts import Facts
from bbtf.auto.plan import plan
from bbtf.cli import main
from bbtf.recipe import Recipe
from bbtf.runs.job import Job

NARROW = Facts(labeled=200, unlabeled=5000, columns=20)
WIDE = Facts(labeled=1000, unlabeled=59_000, columns=1875, classes=10, kind="signal")


def planned(facts, seconds=math.inf, model="auto", estimate=False, **settings):
    return plan(Job.resolve(model, settings).recipe, facts, seconds, estimate)


def names(found, uses_pool):
    return {one.name.removesuffix(" without the pool") for one in found.candidates if one.uses_pool == uses_pool}


def recipe(found, name):
    return next(one.recipe for one in found.candidates if one.name == name)


SMALL = {"weighted-kernel", "kernel-ridge", "forest", "boosting"}


@pytest.mark.parametrize(
    ("facts", "pooled", "supervised"),
    [
        (NARROW, {"kernel-ridge", "gaussian-classes", "metric-kernel"}, SMALL),
        (Facts(200, 5000, 20, classes=10), {"kernel-ridge", "gaussian-classes", "metric-kernel"}, SMALL - {"boosting"}),
        (Facts(1000, 5000, 20), {"kernel-ridge", "gaussian-classes", "metric-kernel", "taught"}, {*SMALL, "logistic"}),
        (Facts(1000, 120, 20), {"kernel-ridge"}, {*SMALL, "logistic", "consistency"}),
        (Facts(12, 20, 3), {"kernel-ridge"}, SMALL),
        (Facts(100, 0, 20), set(), SMALL),
        (Facts(385, 9000, 384, 77, "embedding"), {"kernel-ridge", "discriminant"}, {"kernel-ridge"}),
        (WIDE, {"kernel-ridge", "taught", "distilled"}, {"kernel-ridge", "consistency"}),
    ],
    ids=["narrow", "many classes", "more labels", "a small pool", "tiny", "no pool", "an embedding", "wide"],
)
def test_candidates(facts, pooled, supervised):
    found = planned(facts)
    assert (names(found, True), names(found, False)) == (pooled, supervised)
    assert (found.parts, found.folds, found.refit) == (6, 6, False)


def test_texts_get_the_baseline_that_a_competent_user_would_reach_even_with_no_time():
    facts = Facts(400, 5000, 330, classes=77, strings=True, texts=1)
    for found in (planned(facts), planned(facts, 0)):
        assert "ngram-svm" in names(found, False)
    assert "ngram-svm" in names(planned(facts, model="logistic", estimate=True), False)


@pytest.mark.parametrize(
    ("pool", "filters", "steps", "student"),
    [(6000, [], 1200, False), (20_000, [256], 2000, True), (5_000_000, [256, 480], 6000, True)],
)
def test_a_larger_pool_brings_energies_steps_and_a_student(pool, filters, steps, student):
    found = planned(Facts(1000, pool, 1875, 10, "signal"))
    taught = recipe(found, "taught")
    assert [step.components for step in taught.features[0].energies] == filters
    assert (taught.classifier.steps, found.student) == (steps, student)
    assert all(one.blended == one.uses_pool for one in found.candidates)


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        (Facts(32, 5000, 330, 4, strings=True, texts=1), {"ngram-svm"}),
        (Facts(32, 5000, 330, 4, strings=True, texts=1, others=3), {"pretrained-with-columns", "forest", "ngram-svm"}),
        (Facts(40, 900, 3072, 10, "signal", side=32), {"patches"}),
        (Facts(40, 50_000, 3072, 10, "signal", side=32), {"patches", "taught"}),
    ],
    ids=["text", "text in a table", "photos", "many images"],
)
def test_an_encoder_is_one_source_of_features_among_others(facts, expected):
    found = planned(facts, pretrained="some/model")
    everything = names(found, True) | names(found, False)
    assert everything >= {"pretrained-discriminant", "pretrained-kernel-ridge", *expected}
    assert ("forest" in everything, "taught" in everything) == ("forest" in expected, "taught" in expected)
    assert not any("pretrained" in one.name for one in planned(facts, pretrained="none").candidates)


def test_a_time_limit_encodes_a_sample_of_the_pool():
    found = planned(Facts(40, 50_000, 3072, 10, "signal", side=32), 40, pretrained="some/model")
    assert recipe(found, "pretrained-discriminant").features[0].rows == 360


def test_rows_in_time_order_get_every_fold_and_a_final_fit():
    found = planned(Facts(100_000, 0, 20, ordered=True))
    assert (found.parts, found.folds, found.refit) == (6, 6, True)


@pytest.mark.parametrize(
    ("facts", "settings", "parts", "folds"),
    [
        ({"labeled": 15_000}, {}, 6, 4),
        ({"labeled": 30_000}, {}, 6, 2),
        ({"rarest": 1000}, {}, 20, 2),
        ({"rarest": 1000, "metric": "mcc"}, {}, 6, 4),
        ({"groups": 25_000}, {}, 6, 4),
        ({"rarest": 1000}, {"held_out": 100}, 66, 2),
        ({}, {"held_out": "none"}, 6, 6),
    ],
)
def test_many_labels_get_only_the_folds_that_hold_out_enough(facts, settings, parts, folds):
    found = planned(Facts(**{"labeled": 100_000, "unlabeled": 0, "columns": 9} | facts), **settings)
    assert (found.parts, found.folds) == (parts, folds)


@pytest.mark.parametrize(
    ("seconds", "pooled", "folds", "filters", "units"),
    [
        (0, {"kernel-ridge"}, 2, 0, None),
        (31, {"kernel-ridge", "taught"}, 2, 0, 256),
        (62, {"kernel-ridge", "taught"}, 6, 1, 256),
        (120, {"kernel-ridge", "taught", "distilled"}, 6, 2, 256),
        (400, {"kernel-ridge", "taught", "distilled"}, 6, 2, 512),
        (3000, {"kernel-ridge", "taught", "distilled"}, 6, 2, 1024),
    ],
)
def test_time_limits(seconds, pooled, folds, filters, units):
    found = planned(WIDE, seconds)
    assert (names(found, True), found.folds, found.student) == (pooled, folds, False)
    assert len(recipe(found, "kernel-ridge").features[0].energies) == filters
    assert not units or recipe(found, "taught").classifier.hidden[0] == units


@given(
    st.builds(
        Facts,
        labeled=st.integers(2, 10**6),
        unlabeled=st.integers(0, 10**7),
        columns=st.integers(1, 10**5),
        classes=st.integers(2, 300),
        kind=st.sampled_from(["table", "embedding", "signal"]),
        texts=st.integers(0, 2),
        ordered=st.booleans(),
        cores=st.integers(1, 6),
    ),
    st.floats(0, 3000),
)
def test_every_plan_has_an_estimate_fits_its_limit_and_is_made_of_ordinary_recipes(facts, seconds):
    found = planned(facts, seconds)
    assert found == planned(facts, seconds) and found.estimate and 2 <= found.folds <= found.parts
    assert len(found.candidates) == 1 or sum(one.seconds for one in found.candidates) <= seconds
    assert len({one.name for one in found.candidates}) == len(found.candidates)
    stored = json.loads(json.dumps(found.to_json()))["candidates"]
    assert [Recipe.from_json(one["recipe"]) for one in stored] == [one.recipe for one in found.candidates]


@pytest.mark.parametrize(
    ("model", "metric", "folds", "estimate"),
    [
        ("mlp", "accuracy", 0, False),
        ("logistic", "accuracy", 0, False),
        ("logistic", "mcc", 5, True),
        ("sparse-filter-svm", "accuracy", 2, False),
    ],
)
def test_other_recipes_have_folds_only_for_a_threshold_or_their_calibration(model, metric, folds, estimate):
    found = planned(Facts(200, 5000, 20, metric=metric), model=model)
    assert (len(found.candidates), found.folds, found.estimate, found.refit) == (1, folds, estimate, True)


def test_steps_before_auto_come_before_every_candidate():
    found = plan(Recipe(features=[features.Pca()], classifier=Auto()), Facts(200, 900, 400, texts=1), math.inf)
    assert all(one.recipe.features[0] == features.Pca() for one in found.candidates)
    assert not any(isinstance(one.recipe.classifier, models.NgramSvm) for one in found.candidates)


def test_the_policy_is_stored_and_can_be_edited():
    config = json.loads(json.dumps(Job.resolve(settings={"pool_rows": 7}).to_json()))
    assert set(config["policy"]) == set(Policy.model_fields) and config["recipe"]["classifier"] == {"kind": "auto"}
    config["policy"]["tables"] = False
    assert Job.resolve(config=config).recipe.classifier == Auto(pool_rows=7, tables=False)
    assert all(field.description for field in Policy.model_fields.values())


def test_the_command_prints_the_plan_and_writes_nothing(blobs, tmp_path, capsys):
    x, y = blobs(700)
    np.savez(tmp_path / "rows.npz", x=x, y=np.where(np.arange(700) < 90, y, np.nan))
    assert main(["train", f"{tmp_path}/rows.npz", "--plan", "--set=tables=false"]) == 0
    shown = json.loads(capsys.readouterr().out)
    expected = planned(Facts(90, 610, 12, 3, groups=90, rarest=30, cores=shown["facts"]["cores"]), tables=False)
    assert shown["candidates"] == json.loads(json.dumps(expected.to_json()))["candidates"]
    assert shown["policy"]["tables"] is False and len(list(tmp_path.iterdir())) == 1
    assert main(["train", f"{tmp_path}/rows.npz"]) == 2
