"""The SVM on n-grams, against scikit-learn's."""

import re

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.svm import LinearSVC

import bbtf
from bbtf import features
from bbtf.data import Rows, Schema, StringColumn
from bbtf.errors import InputError
from bbtf.models import NgramSvm, ngrams
from bbtf.training import Context, Pool, Problem, apply
from bbtf.zoo import Recipe


def rows(*columns):
    strings = {f"t{k}": pd.Categorical(texts) for k, texts in enumerate(columns)}
    return Rows(np.zeros((len(columns[0]), 0), "f4"), strings)


def problem(x, y, classes=None):
    schema = Schema((0,), (), tuple(StringColumn(name, "text", name) for name in x.strings))
    return Problem(x, np.asarray(y), classes or max(y) + 1, Pool.of(x, seed=0), schema=schema)


def fitted(x, y, classes=None, **settings):
    scores, softmax = NgramSvm(**settings).fit(problem(x, y, classes), Context())
    return scores, lambda new: apply(softmax, apply(scores, new))


def sentences(count, seed, letters="abcdeéfgHIж-", space=" "):
    """Each has two of its class's 12 words among five of any."""
    rng, y = np.random.default_rng(0), np.arange(count) % 4
    words = np.array(["".join(rng.choice(list(letters), rng.integers(1, 7))) for _ in range(200)])
    rng = np.random.default_rng(seed)
    return [space.join(words[rng.permutation([*rng.choice(200, 5), *12 * k + rng.choice(12, 2)])]) for k in y], y


def analyze(text):
    words = CountVectorizer(ngram_range=(1, 2), token_pattern=r"\w+").build_analyzer()(text)
    padded = [f" {word} " for word in text.lower().split()]
    runs = [word[at : at + n] for word in padded for n in range(2, 6) for at in range(len(word) - n + 1)]
    return [f"word:{word}" for word in words] + runs


@pytest.mark.parametrize("few", [1500, 0], ids=["on the rows' axes", "on the n-grams"])
def test_the_scores_are_those_of_scikit_learn(few, monkeypatch):
    monkeypatch.setattr(ngrams, "FEW_ROWS", few)
    monkeypatch.setattr(ngrams, "BLOCK", 32)
    (first, y), (second, _) = sentences(120, 1), sentences(120, 2)
    vectorizers = [TfidfVectorizer(analyzer=analyze, sublinear_tf=True) for _ in range(2)]
    x = np.hstack([v.fit(t[:80]).transform(t).toarray() for v, t in zip(vectorizers, (first, second), strict=True)])
    expected = LinearSVC(C=2, intercept_scaling=30, tol=1e-8, dual=False).fit(x[:80], y[:80]).decision_function(x[80:])
    layer, _ = fitted(rows(first[:80], second[:80]), y[:80])
    found = apply(layer, rows(first[80:], second[80:]))
    assert layer.entries == x.shape[1] + 1
    found, expected = (scores - scores.mean(0) for scores in (found, expected))  # the calibration shifts and scales
    np.testing.assert_allclose(found * expected.std() / found.std(), expected, atol=0.02)


@pytest.mark.parametrize(
    ("letters", "space"),
    [("ABCDEFGH0123456789", "-"), (list(map(chr, range(0x4E00, 0x4F00))), "")],
    ids=["parts", "CJK"],
)
def test_texts_without_spaces(letters, space):
    (texts, y), (new, truth) = sentences(80, 1, letters, space), sentences(600, 2, letters, space)
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    peer = LinearSVC().fit(vectorizer.fit_transform(texts), y).score(vectorizer.transform(new), truth)
    found = fitted(rows(texts), y)[1](rows(new))
    accuracy = np.mean(found.argmax(1) == truth)
    assert accuracy > peer - 0.02 and found.max(1).mean() == pytest.approx(accuracy, abs=0.12)


def test_columns_are_kept_apart():
    x = rows(["red", "blue"] * 5, ["blue", "red"] * 5)
    assert fitted(x, [0, 1] * 5)[1](x[:2]).diagonal().min() > 0.8


@pytest.mark.parametrize("texts", [["red"], ["red", "blue"], ["red", "blue", "red car"], ["", "", ""]])
def test_classes_of_one_row_or_none(texts):
    y = np.arange(len(texts)) % 2
    found = fitted(rows(texts), y, classes=3)[1](rows([*texts, "", "zzz"]))
    assert found.shape[1] == 3 and np.allclose(found.sum(1), 1) and found.argmax(1).max() < 2
    assert not texts[0] or np.array_equal(found.argmax(1)[:-2], y)


def test_odd_and_long_texts():
    texts, y = sentences(40, 1)
    layer, _ = fitted(rows(texts), y)
    long = " ".join(texts * 10)
    found = layer({"t0": tf.constant([long, long + texts[0] * 999, b"\xff\xfe a", "\0", " \u3000", "日" * 9999])})
    assert np.isfinite(found).all() and np.array_equal(found[0], found[1])
    assert apply(layer, rows(texts)[:0]).shape == (0, 4)


def test_the_commonest_ngrams_of_a_sample_are_kept(monkeypatch):
    monkeypatch.setattr(ngrams, "SAMPLE_CHARACTERS", 20_000)
    texts, y = sentences(1000, 1, "abcdefghijklmnopqrstuvwxyz", "")
    layer, answer = fitted(rows(texts), y, weights=63_000)
    assert layer.entries == 9001 and np.mean(answer(rows(texts)).argmax(1) == y) > 0.95


def test_it_needs_text_and_comes_first():
    with pytest.raises(InputError, match=re.escape("kinds={'COLUMN': 'text'}")):
        bbtf.Classifier("ngram-svm").fit(np.eye(8), [0, 1] * 4)
    texts, y = sentences(40, 1)
    with pytest.raises(InputError, match="must come first"):
        bbtf.Classifier(Recipe(features=[features.Pca()], classifier=NgramSvm())).fit(pd.DataFrame({"t": texts}), y)
