"""The steps for small tables and embeddings, against values computed another way."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import log_softmax
from scipy.stats import multivariate_normal
from sklearn.preprocessing import normalize

import bbtf
from bbtf import features, layers, models
from bbtf.auto.facts import is_embedding
from bbtf.features.column_weights import squared_slopes
from bbtf.layers.kernel import similarity
from bbtf.models.gaussian_classes import gaussians
from bbtf.training import Context, Pool, Problem, ridge

seeds = st.integers(0, 10_000)


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape).astype("f4")


def fitted(x, y, labels, *steps):
    """The steps' output for the unlabeled rows, and their notes."""
    data, context = Problem(x[:labels], y[:labels], y.max() + 1, Pool.of(x[labels:], seed=0)), Context()
    chain = data.after(*steps, context=context).chain
    return Problem(x[labels:], y[labels:], data.classes, data.pool).through(*chain).x, context.notes


def embedded(rows, seed):
    """Rows of length 1 from four topics of unequal size, each spread over its own few directions."""
    y = np.random.default_rng(seed).choice(4, rows, p=[0.55, 0.25, 0.1, 0.1])
    y[:16] = np.arange(16) % 4
    own = np.einsum("nk,nkd->nd", normal(seed, rows, 6), normal(1, 4, 6, 96)[y])
    return normalize(0.8 * normal(2, 4, 96)[y] + 0.4 * own + 1.5 * normal(seed + 3, rows, 96)).astype("f4"), y


@given(seeds)
def test_the_laplace_kernel_and_its_slopes(seed):
    x, fit = normal(seed, 9, 3), ridge.Ridge("laplace", 0.3, 0, normal(seed + 1, 9, 2), np.zeros(0), 0)

    def kernel(rows):
        return np.exp(-np.sqrt(0.3 * cdist(rows, x, "sqeuclidean") + 1e-3))

    np.testing.assert_allclose(similarity(x, x, "laplace", 0.3), kernel(x), atol=1e-4)
    slopes = [(kernel(x + step) - kernel(x - step)) @ fit.coefficients / 2e-5 for step in 1e-5 * np.eye(3)]
    np.testing.assert_allclose(0.09 * squared_slopes(x, fit), np.square(slopes).sum(2).mean(1), rtol=0.01)


def test_column_weights_find_the_columns_of_a_product():
    x = normal(0, 400, 8)
    weighted, _ = fitted(x, (x[:, 2] * x[:, 5] > 0) * 1, 200, features.ColumnWeights())
    assert np.delete(weighted.std(0), [2, 5]).max() < 0.3 * weighted.std(0)[[2, 5]].min()


@given(seeds)
def test_a_neighborhood_is_the_mean_of_the_nearest_values(seed):
    x, rows, values = normal(seed, 5, 3), normal(seed + 1, 20, 3), normal(seed + 2, 20, 4)
    distances = cdist(x, rows, "sqeuclidean")
    weights = np.maximum(np.sort(distances)[:, 6:7] - distances, 0)
    layer = layers.Neighborhood(20, 4, 6, 0.5).holding(3, rows, np.sum(rows**2, axis=1) / 2, values)
    np.testing.assert_allclose(layer(x), np.c_[0.5 * x, normalize(weights @ values)], atol=1e-3)


@given(seeds)
def test_gaussians_give_the_posteriors_of_their_classes(seed):
    x, y = normal(seed, 40, 3), (np.arange(40) < 12) * 1
    scatters = [len(rows) * np.cov(rows.T, bias=True) for rows in (x[y == 0], x[y == 1])]
    log_p = [
        multivariate_normal(x[y == k].mean(0), (own + 3 * sum(scatters) / 40) / (size + 3) + 0.1 * np.eye(3)).logpdf(x)
        + np.log(size)
        for k, own, size in zip(range(2), scatters, (28, 12), strict=True)
    ]
    layer = layers.Gaussians(2).holding(3, *gaussians(x, np.eye(2, dtype="f4")[y], 0, 0.1))
    np.testing.assert_allclose(layer(x), np.maximum(log_softmax(np.transpose(log_p), 1), -12), atol=2e-3)


def test_the_pool_shows_gaussians_that_differ_in_their_spread():
    y = np.arange(3000) % 2
    x = normal(0, 3000, 20) * np.float32(1 + y)[:, None]
    assert np.mean(fitted(x, y, 60, models.GaussianClasses())[0].argmax(1) == y[60:]) > 0.96


def test_the_rows_of_a_cluster_share_a_place_and_other_clusters_lie_at_right_angles():
    y = np.arange(1230) % 3
    placed, _ = fitted(np.float32(9 * np.eye(8)[y]) + normal(0, 1230, 8), y, 30, features.ClusterPlaces())
    np.testing.assert_allclose(placed[:60, 8:] @ placed[:60, 8:].T, y[:60, None] == y[:60], atol=0.15)


def test_a_table_view_finds_a_few_related_columns_among_noise_and_the_shape_of_a_curve():
    hidden, y = normal(0, 1500, 2), np.arange(1500) % 2
    x = np.c_[hidden @ normal(1, 2, 10) + 0.1 * normal(2, 1500, 10), normal(3, 1500, 320)]
    _, notes = fitted(x, (hidden.prod(1) > 0) * 1, 100, features.TableView())
    assert notes["table-view"]["view"] in ("correlated columns", "strong axes")
    assert fitted(x, y, 100, features.Correlated())[0].shape[1] == 10
    curves = np.exp(3 * normal(4, 1500, 1)) * (50 + np.outer(2 * y - 1, np.hanning(12)) + 0.1 * normal(5, 1500, 12))
    assert fitted(np.float32(curves), y, 100, features.TableView())[1]["table-view"]["view"] == "profiles"


@given(seeds)
def test_embeddings_are_known_by_their_content(seed):
    x, _ = embedded(500, seed)
    assert is_embedding(x, 0.12) and is_embedding(np.round(127 * x), 0.12)
    tables = [normal(seed, 500, 96), x * np.exp(normal(seed, 500, 1)), x + 30, x * (x > 0), x * np.exp(normal(1, 96))]
    assert not any(is_embedding(table, 0.12) for table in tables)


def test_auto_on_an_embedding_keeps_the_pools_own_class_shares():
    x, y = embedded(2500, 0)
    model = bbtf.Classifier().fit(x[:16], y[:16], unlabeled=x[16:1500])
    assert [one["name"] for one in model.report_["candidates"] if one["weight"]] == ["discriminant"]
    assert model.score(x[1500:], y[1500:]) > 0.95
    assert np.mean(model.predict(x[1500:]) == 0) == pytest.approx(0.55, abs=0.05)
