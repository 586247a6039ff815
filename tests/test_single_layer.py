import itertools
from pathlib import Path

import cpp_loader
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import expit, logsumexp, rel_entr, softmax
from scipy.stats import norm
from sklearn import mixture
from sklearn.datasets import load_digits

import bbtf
from bbtf.errors import InputError
from bbtf.features.clusters import GaussianMixture
from bbtf.features.patches import PatchKMeans
from bbtf.features.sparse_units import ContrastiveDivergence, Reconstruction, SparseAutoencoder, SparseRbm
from bbtf.layers import patches
from bbtf.layers.codes import Centroids, Memberships
from bbtf.layers.noise import Noise
from bbtf.layers.patches import Contrast, PatchPool
from bbtf.models import LinearSvm, linear
from bbtf.runs.job import Job, read_config
from bbtf.training import Batch, Context, Resources
from bbtf.training.strategy import make_strategy

SCALES = {"kmeans-svm": 1e-6, "sparse-ae-svm": 1e6, "sparse-rbm-svm": 1e-3, "gmm-svm": 1e3}


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def triangle(x, centers):
    distances = cdist(x, centers)
    return np.maximum(distances.mean(1, keepdims=True) - distances, 0)


def batch(x):
    return Batch(tf.constant(x), None, Noise(np.arange(len(x))), len(x))


@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 99))
def test_centroid_codes(width, units, seed):
    x, centers = normal(7, width, seed=seed), normal(units, width, seed=seed + 100)
    np.testing.assert_allclose(Centroids(units).holding(width, centers)(x), triangle(x, centers), atol=2e-3)
    hard = Centroids(units, code="hard").holding(width, centers)(x)
    np.testing.assert_array_equal(hard, np.eye(units)[cdist(x, centers).argmin(1)])


def test_posteriors_and_a_round_of_em():
    x, means, variances, shares = normal(300, 4), normal(3, 4, seed=1), np.exp(normal(3, 4, seed=2)), [0.2, 0.3, 0.5]
    layer = Memberships(3).holding(4, means, variances, shares)
    joint = norm.logpdf(x[:, None], means, np.sqrt(variances)).sum(2) + np.log(shares)
    np.testing.assert_allclose(layer(x), softmax(joint, axis=1), atol=1e-5)
    soft = Memberships(3, temperature=4).holding(4, means, variances, shares)
    np.testing.assert_allclose(soft(x), softmax(joint / 4, axis=1), atol=1e-5)

    start = {"means_init": means, "precisions_init": 1 / variances, "weights_init": shares}
    peer = mixture.GaussianMixture(3, covariance_type="diag", reg_covar=0.1, max_iter=1, **start)
    with pytest.warns(match="converge"):
        peer.fit(x)
    updated = GaussianMixture(variance_floor=0.1).update(layer, x)
    for ours, theirs in zip(updated, (peer.means_, peer.covariances_, peer.weights_), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_the_autoencoders_loss():
    x, method = normal(20, 5), Reconstruction(5, 7, activity=0.1, penalty=2.0, l2=0.3, seed=0)
    method(x)
    method.offset.assign(normal(5))
    (kernel, bias), decoder = method.hidden.get_weights(), method.decoder.numpy()
    active = expit(x @ kernel + bias)
    error = np.sum((active @ decoder + normal(5) - x) ** 2) / (2 * len(x))
    divergence = np.sum(rel_entr(0.1, active.mean(0)) + rel_entr(0.9, 1 - active.mean(0)))
    expected = error + 2 * divergence + 0.15 * (np.sum(kernel**2) + np.sum(decoder**2))
    assert float(method.objective(None, batch(x), 0.0)) == pytest.approx(expected, rel=1e-5)


def test_the_rbms_free_energy_and_gibbs_step():
    method, kernel, bias, offset = ContrastiveDivergence(2, 3, 0.1, 0.0, 0.7, 0), normal(2, 3), normal(3), normal(2)
    method(normal(1, 2))
    method.hidden.set_weights([kernel, bias])
    method.offset.assign(offset)
    x, states = normal(6, 2, seed=1), np.array(list(itertools.product([0, 1], repeat=3)))
    energies = np.sum((x - offset) ** 2, axis=1, keepdims=True) / (2 * 0.49) - (x @ kernel + bias) @ states.T
    np.testing.assert_allclose(method.free_energy(x), -logsumexp(-energies, axis=1), atol=1e-5)

    # On exact samples of the machine itself, a right Gibbs step changes nothing on average.
    rng, means = np.random.default_rng(0), offset + 0.49 * states @ kernel.T
    chances = softmax(states @ bias + np.sum(means**2, axis=1) / (2 * 0.49))
    samples = (means[rng.choice(8, 100_000, p=chances)] + 0.7 * normal(100_000, 2)).astype("f4")
    for rows, at_rest in ((samples, True), (samples + 1, False)):
        with tf.GradientTape() as tape:
            loss = method.objective(None, batch(rows), 0.0)
        assert (max(np.abs(slope).max() for slope in tape.gradient(loss, method.trainable_weights)) < 0.02) == at_rest


@pytest.mark.parametrize("learner", [SparseAutoencoder, SparseRbm])
def test_units_become_sparse_and_two_devices_agree(learner):
    x, step = normal(200, 6), learner(units=12, steps=60, pool_batch=33, activity=0.2, learning_rate=0.03)
    one, two = (
        step.learn(x, Context(resources=Resources(strategy=make_strategy(name))))(x).numpy()
        for name in ("one", "mirrored")
    )
    assert one.mean() == pytest.approx(0.2, abs=0.04)
    np.testing.assert_allclose(one, two, atol=2e-3)


@settings(max_examples=10)
@given(
    st.tuples(st.integers(0, 5), st.integers(4, 8), st.integers(4, 8)),
    st.sampled_from([(), (1,), (3,)]),
    st.tuples(st.integers(2, 4), st.integers(1, 3), st.integers(1, 3)),
    st.sampled_from([40, 300]),
)
def test_patch_pool_against_loops(shape, channels, geometry, cells):
    images, (size, stride, grid) = normal(*shape, *channels), geometry
    centers = normal(5, size * size * int(np.prod(channels)))
    expected, (tops, lefts) = np.zeros((shape[0], grid, grid, 5)), (range(0, n - size + 1, stride) for n in shape[1:])
    for image, (i, top), (j, left) in itertools.product(range(shape[0]), enumerate(tops), enumerate(lefts)):
        patch = images[image, top : top + size, left : left + size].reshape(1, -1)
        codes = triangle((patch - patch.mean()) / np.sqrt(patch.var() + 0.1), centers)
        expected[image, i * grid // len(tops), j * grid // len(lefts)] += codes[0]
    encoder = [Contrast(0.1), Centroids(5).holding(centers.shape[1], centers)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(patches, "PIECE_CODES", cells)
        pooled = PatchPool(encoder, size, stride=stride, grid=grid)(images)
    np.testing.assert_allclose(pooled, expected.reshape(shape[0], grid * grid * 5), atol=1e-3)


def test_patch_pool_trains_and_saves_in_a_plain_keras_model(tmp_path):
    x, pooling = normal(8, 6, 6, 3), PatchPool([Contrast(0.1), Centroids(4)], 3)
    model = tf_keras.Sequential([tf_keras.Input((6, 6, 3)), pooling, tf_keras.layers.Dense(1)])
    before = pooling.get_weights()[0]
    model.compile("sgd", "mse")
    model.fit(x, normal(8), verbose=0)
    assert np.abs(pooling.get_weights()[0] - before).max() > 0
    model.save(tmp_path / "model.keras")
    np.testing.assert_allclose(tf_keras.models.load_model(tmp_path / "model.keras")(x), model(x), rtol=1e-6)


def test_patches_are_sampled_as_they_are_encoded():
    images = normal(2, 4, 5, 3)
    every = tf.image.extract_patches(images, [1, 3, 3, 1], [1] * 4, [1] * 4, "VALID").numpy().reshape(-1, 27)
    sampled = PatchKMeans(size=3, rows=300).sample(images, np.random.default_rng(0))
    np.testing.assert_array_equal(np.unique(sampled, axis=0), np.unique(every, axis=0))


def test_whitening():
    x = (normal(2000, 4) * [3, 1, 0.3, 0.01] @ np.linalg.qr(normal(4, 4))[0] + 5).astype("f4")
    values, axes = np.linalg.eigh(np.cov(x.T, bias=True))
    zca, pca = (tf_keras.Sequential(list(PatchKMeans(whiten=way).whitening(x)))(x).numpy() for way in ("zca", "pca"))
    np.testing.assert_allclose(zca, (x - x.mean(0)) @ (axes / np.sqrt(values + 0.1)) @ axes.T, atol=1e-3)
    assert pca.shape == (2000, 3)
    np.testing.assert_allclose(cdist(pca[:9], pca[9:20]), cdist(zca[:9], zca[9:20]), atol=0.02)


@pytest.fixture(scope="module")
def digits():
    x, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    return x[order], y[order]


@pytest.mark.parametrize(("name", "scale"), SCALES.items())
def test_defaults_on_digits_at_any_scale(digits, name, scale):
    x, y = digits[0] * scale, digits[1]
    assert bbtf.Classifier(name).fit(x[:150], y[:150], unlabeled=x[150:1297]).score(x[1297:], y[1297:]) >= 0.75


@pytest.mark.parametrize("name", ["kmeans-svm", "gmm-svm"])
def test_fewer_rows_than_units(name):
    x = np.array([[0.0], [0.2], [0.1], [5.0], [5.1], [5.3]])
    assert bbtf.Classifier(name).fit(x, list("aaabbb")).predict([[0.3], [4.8]]).tolist() == ["a", "b"]


def test_gray_images_at_any_scale_and_their_export(digits, tmp_path):
    x, y, quick = digits[0].reshape(-1, 8, 8), digits[1], {"size": 4, "units": 30, "rows": 3000, "code": "hard"}
    for scale in (1e-4, 1e4):
        model = bbtf.Classifier("patch-kmeans", settings=quick).fit(x[:200] * scale, y[:200])
        assert model.score(x[1297:] * scale, y[1297:]) >= 0.8
    model.save(tmp_path / "run")
    cpp_loader.assert_serves(tmp_path / "run" / "saved_model")


@pytest.mark.parametrize(("shape", "message"), [((9, 20), "takes images"), ((9, 4, 7), "only 4 by 7")])
def test_rows_that_have_no_patches(shape, message):
    with pytest.raises(InputError, match=message):
        bbtf.Classifier("patch-kmeans").fit(normal(*shape), np.arange(9) % 2)


def test_preconditioning_reaches_the_same_svm_sooner(monkeypatch):
    x = normal(500, 20) * np.logspace(1, -1, 20, dtype="f4")
    one_hot, start = np.eye(2, dtype="f4")[(x[:, 10] + 0.5 * normal(500, seed=1) > 0) * 1], np.zeros((20, 2), "f4")

    def loss(iterations):
        w = LinearSvm(iterations=iterations).solve(
            x, one_hot, linear.Preconditioner(x), np.arange(500), 1.0, start, Context()
        )
        return np.sum(np.maximum(1 - (2 * one_hot - 1) * (x @ w), 0) ** 2) + np.sum(w[:-1] ** 2) / 2

    converged, early = loss(1000), loss(12)
    monkeypatch.setattr(linear, "MANY_CELLS", 0)
    assert loss(12) < 1.002 * converged < early


@pytest.mark.parametrize("path", sorted((Path(__file__).parents[1] / "configs").glob("coates-*.toml")))
def test_the_papers_configs(path):
    step = Job.resolve(config=read_config(path)).recipe.features[0]
    assert (step.size, step.stride, step.whiten, step.epsilon) == (6, 1, "zca", 0.1)
    assert step.units in (1600, 4000)
