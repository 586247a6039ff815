"""Forests, selection and engineered steps."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import f_classif
from sklearn.metrics import matthews_corrcoef

import bbtf
from bbtf.errors import InputError
from bbtf.evaluation.calibration import calibrate, decision_weights
from bbtf.evaluation.metrics import Metric
from bbtf.features import Pca
from bbtf.features.engineered import Differences, Equal, Keep, Products, Ratios, Sorted
from bbtf.features.select import Select, explained_shares
from bbtf.features.squash import Squash
from bbtf.models.boosting import Boosting
from bbtf.models.forest import Forest
from bbtf.training import Context, Pool, Problem, apply, trees


def problem(x, y=None, classes=2, names=None):
    x = np.asarray(x, "f4")
    return Problem(x, np.zeros(len(x), int) if y is None else y, classes, Pool.of(x, seed=0), names=names)


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(1, 4), st.integers(2, 4))
def test_trees_agree_with_scikit_learn(seed, width, classes):
    """The values are neighbors in float32, so a threshold that is rounded the wrong way shows."""
    rng = np.random.default_rng(seed)
    x, y = (2**23 + rng.integers(12, size=(60, width))).astype("f4"), rng.integers(classes, size=60)
    forest = RandomForestClassifier(4, random_state=seed).fit(x[:30], y[:30])
    grown = [estimator.tree_ for estimator in forest.estimators_]
    layer = trees.as_layer(grown, [tree.value[:, 0] / 4 for tree in grown], width)
    np.testing.assert_allclose(apply(layer, x), forest.predict_proba(x), atol=1e-6)
    assert apply(layer, x[:0]).shape == (0, len(forest.classes_))


@pytest.mark.parametrize("classes", [2, 3])
def test_boosting_agrees_with_scikit_learn(classes):
    rng = np.random.default_rng(0)
    data = problem(rng.random((120, 4)), rng.integers(classes, size=120) * (rng.random(120) < 0.7), classes)
    options = {"max_depth": 5, "max_features": "sqrt", "min_samples_leaf": 5, "subsample": 0.6, "random_state": 0}
    reference = GradientBoostingClassifier(n_estimators=5, learning_rate=0.2, **options).fit(data.x, data.y)
    found = data.through(Boosting(rounds=5, learning_rate=0.2).fit(data, Context(seed=0)))
    np.testing.assert_allclose(found.x, reference.predict_proba(data.x), atol=1e-5)


@pytest.mark.parametrize("model", [Forest(trees=10), Boosting(rounds=20)])
@pytest.mark.parametrize("present", [(0, 2), (1,), (0, 1, 3)])
def test_a_class_with_no_row_keeps_its_column(model, present):
    y = np.resize(present, 30)
    data = problem(y[:, None], y, classes=4)
    probabilities = data.after(model, context=Context()).x
    np.testing.assert_array_equal(probabilities.argmax(1), y)
    np.testing.assert_allclose(probabilities.sum(1), 1, atol=1e-5)
    assert probabilities.shape == (30, 4) and probabilities.min() > 0


def test_a_forest_is_bounded_in_size():
    rng = np.random.default_rng(0)
    layer = Forest(trees=3).fit(problem(rng.random((100_000, 2)), rng.integers(2, size=100_000)), Context())
    assert layer.leaves <= 3 * 1024


@pytest.mark.parametrize("by", ["impurity", "permutation", "f-test"])
@pytest.mark.parametrize("keep", [2, 0.1])
def test_selection_keeps_the_columns_that_matter(by, keep):
    x = np.random.default_rng(0).standard_normal((300, 20))
    x[:, 0] = 1
    data = problem(x, 2 * (x[:, 13] - x[:, 4] > 0), classes=3, names=tuple("abcdefghijklmnopqrst"))
    kept = data.after(Select(keep=keep, by=by, trees=30), context=Context())
    assert kept.names == ("e", "n")
    np.testing.assert_array_equal(kept.x, data.x[:, [4, 13]])


def test_explained_shares_follow_the_f_statistic():
    x, y = np.random.default_rng(0).standard_normal((50, 6)), np.arange(50) % 3
    shares = explained_shares(x, y)
    np.testing.assert_allclose(shares / (1 - shares) * 47 / 2, f_classif(x, y)[0], rtol=1e-6)


@pytest.mark.parametrize(
    ("step", "names", "rows"),
    [
        (Sorted(), ["sorted 1", "sorted 2", "sorted 3"], [[2, 3, 6], [0, 4, 4]]),
        (Sorted(columns=["c", "a"]), ["sorted 1", "b", "sorted 2"], [[2, 3, 6], [4, 0, 4]]),
        (Keep(columns=[-1, "a"]), ["c", "a"], [[2, 6], [4, 4]]),
        (Differences(), [*"abc", "a-b", "a-c", "b-c"], [[6, 3, 2, 3, 4, 1], [4, 0, 4, 4, 0, -4]]),
        (Ratios(columns=["a", 1]), [*"abc", "a/b"], [[6, 3, 2, 2], [4, 0, 4, 0]]),
        (Products(columns=[2, 0]), [*"abc", "c*a"], [[6, 3, 2, 12], [4, 0, 4, 16]]),
        (Equal(columns=["a", "c"]), [*"abc", "a==c"], [[6, 3, 2, 0], [4, 0, 4, 1]]),
    ],
)
def test_engineered_steps(step, names, rows):
    found = problem([[6, 3, 2], [4, 0, 4]], names=("a", "b", "c")).after(step, context=Context())
    assert list(found.names) == names
    np.testing.assert_array_equal(found.x, rows)


def test_engineered_values_stay_finite():
    found = problem([[1e30, 1e30, 1e-30]]).after(Products(), Ratios(), context=Context())
    assert np.isfinite(found.x).all()


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([Sorted(columns=["x1", "x200"])], "did you mean 'x20'"),
        ([Keep(columns=[200])], "from 0 to 199"),
        ([Ratios(columns=["x0", 0])], "2 or more different"),
        ([Products()], "19,900 columns"),
        ([Pca(components=2), Keep(columns=["x0"])], "mixed the columns"),
    ],
)
def test_a_bad_choice_of_columns_is_explained(steps, message):
    data = problem(np.random.default_rng(0).random((5, 200)), names=tuple(f"x{k}" for k in range(200)))
    with pytest.raises(InputError, match=message):
        data.after(*steps, context=Context())


def test_squash_does_not_blow_up_a_rare_column():
    x = np.c_[np.arange(1000) < 2, np.arange(1000) < 200, np.arange(1000), np.ones(1000)]
    found = problem(x).after(Squash(), context=Context()).x
    np.testing.assert_allclose(np.sinh(found[0, :2]), np.sqrt([2 / 0.998, 2 / 0.8]), rtol=1e-5)
    np.testing.assert_allclose(np.sinh(found[:, 2]), (x[:, 2] - 499.5) / x[:, 2].std(), atol=1e-5)
    assert not found[:, 3].any()


def test_a_large_table_is_cut_before_the_candidates_see_it():
    x = np.random.default_rng(0).standard_normal((200, 300))
    model = bbtf.Classifier(settings={"table_cells": 1000, "folds": 2, "probe_rows": 0}).fit(x[:120], x[:120, 250] > 0)
    assert (
        model.report_["steps"]["fold 1/weighted-kernel/select"]["kept"] == 128
        and model.score(x[120:], x[120:, 250] > 0) > 0.8
    )


@pytest.mark.parametrize("y", [[0, 1], [1], [0, 1, 2]])
@pytest.mark.parametrize("name", ["Forest", "Boosting", "Logistic", "GaussianClasses", "Discriminant"])
def test_the_candidates_cope_with_a_row_for_each_class(name, y):
    data = problem(np.array(y)[:, None], np.array(y), classes=3)
    np.testing.assert_allclose(data.after(getattr(bbtf.models, name)(), context=Context()).x.sum(1), 1, atol=1e-5)


def test_the_mcc_threshold_allows_for_scores_that_are_too_sure_at_the_top():
    rng = np.random.default_rng(0)
    stated = 1 / (1 + np.exp(3 - 2.5 * rng.standard_normal(20_000)))
    y = (rng.random(20_000) < np.minimum(stated, 0.4)).astype(int)
    scores = np.log(np.c_[1 - stated, stated])[None]
    probabilities = calibrate(scores, y)(scores)
    best = max(matthews_corrcoef(y, stated > cut) for cut in np.linspace(0.05, 0.6, 12))
    chosen = (probabilities * decision_weights(probabilities, Metric("mcc"), probabilities.mean(0), y)).argmax(1)
    blind = (probabilities * decision_weights(probabilities, Metric("mcc"), probabilities.mean(0), y[:0])).argmax(1)
    assert matthews_corrcoef(y, chosen) > max(best - 0.02, matthews_corrcoef(y, blind) + 0.02)
