"""The estimator among scikit-learn's tools, and on rows that stay sparse."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline

import bbtf
from bbtf.cli.output import destination
from bbtf.layers import SparseProduct

Y = np.arange(60) % 2
X = np.random.default_rng(0).normal(size=(60, 3)) + 8 * Y[:, None]


@pytest.mark.parametrize(
    ("x", "y", "argument"),
    [
        (X, np.arange(60) % 3 - 1, "unlabeled_value='-1' if it marks them, or unlabeled_value='none'"),
        (X, np.arange(60) / 7, "kinds={'y': 'category'}"),
        (pd.DataFrame({"a b": [*X[1:, 0], "oops"]}), Y, "kinds={'a b': 'number'}"),
        (pd.DataFrame({"d": ["01/02/2024", "03/04/2024"] * 30}), Y, "date_order='day-first'"),
        (pd.DataFrame(X, columns=["twice", "twice", "c"]), Y, "'twice'"),
    ],
)
def test_errors_name_pythons_arguments(x, y, argument):
    with pytest.raises(bbtf.InputError) as refusal:
        bbtf.Classifier("logistic").fit(x, y)
    assert argument in str(refusal.value) and "--" not in str(refusal.value)


@pytest.mark.parametrize(("mark", "folds"), [(-1, 2), (np.nan, KFold(2, shuffle=True, random_state=0))])
def test_cross_validation_scores_only_labeled_rows(mark, folds):
    model, y = bbtf.Classifier("logistic", unlabeled_value=-1), np.where(np.arange(60) < 20, Y, mark)
    assert cross_val_score(model, X, y, cv=folds).tolist() == [1, 1]


def test_cross_validation_never_cuts_the_pool():
    model = bbtf.Classifier("logistic")
    with pytest.raises(bbtf.InputError, match=r"unlabeled=\[pool\]"):
        cross_val_score(model, X, Y, cv=2, params={"unlabeled": X}, error_score="raise")
    assert cross_val_score(model, X, Y, cv=2, params={"unlabeled": [X]}).tolist() == [1, 1]


@pytest.mark.parametrize("model", ["logistic", "ngram-svm"])
def test_a_pipeline_whose_rows_stay_sparse(monkeypatch, tmp_path, model):
    monkeypatch.setattr("bbtf.data.formats.sparse.DENSE_CELLS", 0)
    monkeypatch.setattr("bbtf.data.formats.sparse.DENSE_COLUMNS", 0)
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word + 20 * (row % 2)}" for word in rng.integers(30, size=12)) for row in range(120)]
    pipeline = make_pipeline(TfidfVectorizer(), bbtf.Classifier(model)).fit(texts[:60], Y)
    assert pipeline.score(texts[60:], Y) > 0.95
    x = pipeline[0].transform(["", *texts])
    pipeline[1].save(tmp_path / "run")
    expected = pipeline[1].predict_proba(x)
    np.testing.assert_allclose(bbtf.load(tmp_path / "run").predict_proba(x.toarray()), expected, atol=1e-5)
    with pytest.raises(bbtf.InputError, match="7 columns"):
        pipeline[1].predict(sparse.eye(7))


def test_the_sparse_product():
    vocabulary, kernel = [2, 5, np.iinfo(np.int64).max], [[1], [10], [0]]
    layer = SparseProduct("x", 3, 1, 1).holding(0, vocabulary, [1, 0.5, 0], [-1, 0, -1], kernel, [100])
    np.testing.assert_allclose(layer({"x": tf.constant(["2:3 5:8 9:1", ""])}), [[108.6, 0.8], [100, 0]], rtol=1e-6)
    for row in ("2:x", "2", "2:1e99"):
        with pytest.raises(tf.errors.InvalidArgumentError, match="`x`"):
            layer({"x": tf.constant([row])})


def test_standard_output_is_utf_8_in_any_locale(monkeypatch):
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    with destination(None, None) as stream:
        print("blé", file=stream, flush=True)
    assert sys.stdout.buffer.getvalue() == "blé\n".encode()
