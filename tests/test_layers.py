"""Layers, losses and solvers against values computed another way."""

import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import rosen, rosen_der
from scipy.special import log_softmax, softmax
from sklearn import kernel_ridge, linear_model, svm
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from bbtf import features, layers, models
from bbtf.features.sparse_filtering import Sparsity
from bbtf.layers.noise import Noise
from bbtf.models.linear import Preconditioner
from bbtf.training import Batch, Context, Pool, Problem, lbfgs, ridge

seeds = st.integers(0, 10_000)


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape).astype("f4")


def problem(x, y):
    return Problem(x, y, y.max() + 1, Pool.of(x, seed=0))


def batch(x, y=None):
    return Batch(tf.constant(x), y, Noise(tf.range(len(x))), len(x))


def sparse_features(x, kernel):
    soft = np.sqrt((x @ kernel) ** 2 + 1e-8)
    soft /= np.linalg.norm(soft, axis=0)
    return soft / np.linalg.norm(soft, axis=1, keepdims=True)


@given(seeds, st.integers(2, 9), st.integers(1, 3))
def test_sparse_filter_is_the_published_one_and_freezes_its_norms(seed, rows, sets):
    x, layer = normal(seed, rows, 5), layers.SparseFilter(4, sets=sets, seed=seed)
    in_training = layer(x, training=True)
    expected = np.hstack([sparse_features(x, kernel) for kernel in np.split(layer.kernel.numpy(), sets, axis=1)])
    np.testing.assert_allclose(in_training, expected, atol=1e-4)
    layer.adapt(x)
    np.testing.assert_allclose(layer(x[:1]), expected[:1], atol=1e-4)


def test_the_sparse_filtering_objective():
    x, method = normal(0, 20, 5), Sparsity(4, 1, 0)
    method(x)
    expected = sparse_features(x, method.filter.kernel.numpy()).sum() / 20
    assert float(method.objective(None, batch(x), 0)) == pytest.approx(expected, rel=1e-4)


def test_layers_train_and_reload_in_a_plain_keras_model(blobs, tmp_path):
    x, y = blobs(90)
    stack = [
        layers.SparseFilter(24, penalty=0.01, seed=0),
        layers.Mlp([16], dropout=0.1, seed=0),
        layers.Head(3, seed=0),
    ]
    model = tf_keras.Sequential(stack)
    model.compile(tf_keras.optimizers.Adam(0.02), "sparse_categorical_crossentropy")
    model.fit(x, y, epochs=25, verbose=0)
    model.save(tmp_path / "model.keras")
    assert np.mean(model(x).numpy().argmax(1) == y) > 0.95
    np.testing.assert_allclose(tf_keras.models.load_model(tmp_path / "model.keras")(x), model(x), atol=1e-6)


def test_noise_is_well_spread_and_belongs_to_the_row():
    noise = Noise(tf.range(2000))
    first, second, uniform = noise.normal(50).numpy(), noise.normal(50).numpy(), noise.uniform(50).numpy()
    assert (first.mean(), first.std(), uniform.mean(), uniform.var()) == pytest.approx((0, 1, 1 / 2, 1 / 12), abs=0.01)
    assert np.abs(np.corrcoef(np.c_[first, second].T) - np.eye(100)).max() < 0.1
    np.testing.assert_array_equal(Noise(tf.constant([7, 3])).normal(50), first[[7, 3]])


def test_the_consistency_loss():
    x, pool, y = normal(0, 6, 4), normal(1, 9, 4), np.arange(6) % 3
    network = models.ConsistencyNetwork(layers.Mlp([5], seed=0), 3, noise=0.6, push=0.2, entropy=0.1, ramp=10)
    network(x)
    w1, b1, w2, b2 = (weight.numpy().astype("f8") for weight in [*network.body.weights, *network.head.weights])

    def log_p(rows):
        return log_softmax(np.maximum(rows @ w1 + b1, 0) @ w2 + b2, axis=1)

    def gap(rows):
        return -np.sum(np.exp(log_p(pool)) * log_p(rows), axis=1)

    noisy, moved = (rows + 0.3 * batch(rows).noise.normal(4).numpy().astype("f8") for rows in (x, pool))
    slope = np.stack([gap(moved + 1e-6 * axis) - gap(moved) for axis in np.eye(4)], axis=1)
    moved += 0.2 * slope / (np.linalg.norm(slope, axis=1, keepdims=True) + 1e-30)
    entropy = -np.sum(np.exp(log_p(moved)) * log_p(moved), axis=1)
    expected = -log_p(noisy)[np.arange(6), y].mean() + 0.5 * np.mean(gap(moved) + 0.1 * entropy)
    assert float(network.objective(batch(x, tf.constant(y)), batch(pool), 5.0)) == pytest.approx(expected, rel=1e-3)


def test_a_sign_blind_network_treats_x_and_minus_x_alike():
    body, x = layers.Mlp([8, 4], sign_blind=True, normalize=True), normal(0, 5, 3)
    np.testing.assert_allclose(body(x), body(-x))


@pytest.mark.parametrize("kernel", ["rbf", "sign-blind"])
@pytest.mark.parametrize("groups", [None, np.arange(18) // 3])
def test_leave_one_out_equals_refitting(kernel, groups):
    x, wanted = normal(0, 18, 4), ridge.targets(np.arange(18) % 3, 3)
    gram = rbf_kernel(x, gamma=0.3) if kernel == "rbf" else polynomial_kernel(x, degree=2, gamma=0.3, coef0=0)
    fit, group = ridge.solve(x, wanted, kernel, 0.3, 0.5, groups), np.arange(18) if groups is None else groups
    for out in (group == k for k in set(group)):
        refit = kernel_ridge.KernelRidge(0.5, kernel="precomputed").fit(gram[~out][:, ~out], wanted[~out])
        np.testing.assert_allclose(fit.left_out[out], refit.predict(gram[out][:, ~out]), atol=2e-3)


def test_kernel_ridge_stores_a_bounded_number_of_rows(blobs):
    x, y = blobs(600)
    fitted = problem(x, y).after(models.KernelRidge(centers=30), context=Context())
    assert fitted.chain[0].rows.shape == (30, 12)
    assert np.mean(fitted.x.argmax(1) == y) > 0.98


def test_linear_solvers_agree_with_scikit_learn():
    x = normal(0, 120, 5)
    y = (x[:, :3] + normal(1, 120, 3)).argmax(1)
    padded, one_hot, start = np.c_[x, np.ones(120, "f4")], np.eye(3, dtype="f4")[y], np.zeros((6, 3), "f4")
    logistic, machine = (
        step.solve(padded, one_hot, Preconditioner(padded), np.arange(120), 0.5, start, Context())
        for step in (models.Logistic(), models.LinearSvm())
    )
    peer = linear_model.LogisticRegression(C=0.5).fit(x, y)
    np.testing.assert_allclose(softmax(padded @ logistic, axis=1), peer.predict_proba(x), atol=0.01)
    peer = svm.LinearSVC(C=0.5, intercept_scaling=10).fit(x, y)
    np.testing.assert_allclose(padded @ machine, peer.decision_function(x), atol=0.02)


def test_lbfgs_solves_rosenbrock():
    np.testing.assert_allclose(
        lbfgs.minimize(lambda x: (rosen(x), rosen_der(x)), np.zeros(4), range(300)), 1, atol=0.01
    )


def test_pca_and_zca():
    x = normal(0, 400, 6) @ normal(1, 6, 6) + 3
    data = problem(x, np.arange(400) % 2)
    found = data.after(features.Pca(components=3, scale="shared"), context=Context()).x
    expected = PCA(3).fit_transform(x)
    np.testing.assert_allclose(np.abs(found), np.abs(expected) / np.sqrt(np.mean(expected**2)), atol=1e-3)
    white = data.after(features.Zca(epsilon=1e-7), context=Context())
    np.testing.assert_allclose(np.cov(white.x.T, bias=True), np.eye(6), atol=0.01)
    np.testing.assert_allclose(white.chain[1].matrix, white.chain[1].matrix.numpy().T, atol=1e-3)


@given(seeds)
def test_piecewise_is_interpolation(seed):
    knots, values, x = np.sort(normal(seed, 3, 6)), normal(seed + 1, 3, 6), 2 * normal(seed + 2, 10, 3)
    expected = np.stack([np.interp(*column) for column in zip(x.T, knots, values, strict=True)], axis=1)
    np.testing.assert_allclose(layers.Piecewise(6).holding(3, knots, values)(tf.constant(x)), expected, atol=1e-3)


@given(st.lists(st.integers(0, 40), min_size=1, max_size=3).filter(sum), st.integers(1, 100))
def test_a_pool_sample_has_distinct_rows_from_all_parts(sizes, count):
    rows = np.arange(sum(sizes), dtype="f4")[:, None]
    sample = Pool.of(*np.split(rows, np.cumsum(sizes)[:-1]), seed=0).sample(count)
    assert len(set(sample.ravel()) & set(rows.ravel())) == len(sample) == min(count, len(rows))
