"""What is learned from the pool's neighbors and filters, against values computed another way."""

from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm, fractional_matrix_power
from scipy.spatial.distance import cdist
from scipy.special import log_softmax, softmax
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from bbtf import features, layers, models
from bbtf.features import metric, view
from bbtf.features.energies import independent_filters
from bbtf.features.structure import warps
from bbtf.features.structure.graph import Graph, laplacian_eigenvectors
from bbtf.features.structure.neighbors import Index, nearest, neighbor_distance
from bbtf.features.structure.teacher import Teacher
from bbtf.graph import follow
from bbtf.layers.noise import Noise
from bbtf.models.taught import TaughtNetwork
from bbtf.training import Batch, Context, Pool, Problem, apply, ridge

seeds = st.integers(0, 10_000)


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape).astype("f4")


def problem(x, y, pool):
    return Problem(x, y, y.max() + 1, Pool.of(pool, seed=0), len(pool))


@given(seeds, st.booleans())
def test_nearest_rows(seed, sign_blind):
    queries, rows = normal(seed, 7, 3), normal(seed + 1, 30, 3)
    distances = np.minimum(cdist(queries, rows), cdist(-queries, rows) if sign_blind else np.inf)
    found = np.take_along_axis(distances, nearest(queries, rows, 4, sign_blind), axis=1)
    np.testing.assert_allclose(found, np.sort(distances)[:, :4], atol=1e-3)
    among = np.minimum(cdist(rows, rows), cdist(-rows, rows) if sign_blind else np.inf)
    assert neighbor_distance(rows, sign_blind) == pytest.approx(np.sort(among)[:, 5].mean(), rel=1e-3)


@pytest.mark.parametrize("copies", [0, 5000], ids=["distinct", "many copies of one row"])
def test_the_index_finds_nearly_all_neighbors(copies):
    rows = np.random.default_rng(0).permutation(np.r_[normal(0, 9000, 6), np.zeros((copies, 6), "f4")])
    index, queries = Index(rows, False), normal(1, 200, 6)
    distances = cdist(queries, rows)
    found = np.take_along_axis(distances, index.search(queries, 3), axis=1)
    assert len(index.centers) > 1 and np.isclose(found, np.sort(distances)[:, :3], atol=1e-4).mean() > 0.95


def test_eigenvectors_are_the_laplacians():
    rows = normal(0, 900, 2)
    neighbors, links = np.argsort(cdist(rows, rows))[:, 1:11], np.zeros((900, 900))
    np.put_along_axis(links, neighbors, np.arange(1, 11) ** -1.5, axis=1)
    links += links.T
    laplacian = np.eye(900) - links / np.sqrt(np.outer(links.sum(1), links.sum(1)))
    values, modes = laplacian_eigenvectors(neighbors, 48)
    np.testing.assert_allclose(values[:16], np.linalg.eigvalsh(laplacian)[:16], atol=2e-4)
    np.testing.assert_allclose(laplacian @ modes[:, :16], modes[:, :16] * values[:16], atol=2e-3)


def test_a_warp_is_the_turn_that_made_the_rows():
    generator = normal(0, 8, 8) - normal(0, 8, 8).T
    turns = [expm(angle * generator) for angle in np.random.default_rng(0).uniform(0, 3, 100)]
    x = normalize(np.concatenate([normal(1, 20, 8) @ turn for turn in turns])).astype("f4")
    learned = warps.learn(x, nearest(x, x, 5, False)[:, 1:], 1, False)[:, 0]
    assert abs(np.corrcoef((x @ learned).ravel(), (x @ generator).ravel())[0, 1]) > 0.95


@given(seeds)
def test_tangent_distances(seed):
    x, moves = normalize(normal(seed, 20, 6)), normal(seed + 1, 6, 2, 6)
    near = nearest(x, x, 7, False)[:, 1:]
    ranking = warps.TangentRanking(x, moves - moves.transpose(2, 1, 0), near)

    def explained(row, gap):
        """By ridge regression of the gap on the row's tangents."""
        tangents = np.einsum("a,akb->bk", row, ranking.warps)
        fit = Ridge(0.1, fit_intercept=False).fit(tangents, gap)
        return gap @ fit.predict(tangents)

    expected = np.array(
        [[np.sum((a - b) ** 2) - 0.75 * (explained(a, b - a) + explained(b, a - b)) for b in x[near[0]]] for a in x[:2]]
    )
    np.testing.assert_allclose(ranking.distances(x[:2], near[[0, 0]]), expected, atol=1e-3)
    np.testing.assert_array_equal(ranking(x, near), ranking.neighbors)
    np.testing.assert_array_equal(np.sort(ranking.neighbors), np.sort(near))


def test_links_follow_the_warps_where_plain_neighbors_cross_classes(monkeypatch):
    """Each class is one row, turned by any angle. They lie close together, and the turns are far apart."""
    rng, y = np.random.default_rng(0), np.arange(1200) % 6
    generator, starts = normal(0, 12, 12) - normal(0, 12, 12).T, normal(1, 12) + 0.06 * normal(2, 6, 12)
    x = normalize([starts[k] @ expm(rng.uniform(0, 3) * generator) for k in y]).astype("f4")
    monkeypatch.setattr("bbtf.features.structure.graph.TANGENT_ROWS", 1000)
    monkeypatch.setattr("bbtf.features.structure.graph.WARPS", 1)
    graph = Graph(Pool(1200, 12, lambda count: iter([x[:count]])), 1200, False, Context())
    plain, linked = (np.mean(y[near[:, :3]] == y[:, None]) for near in (graph.neighbors, graph.links()))
    assert linked > plain + 0.05


def test_independent_filters_undo_a_mixing():
    sources = np.random.default_rng(0).laplace(size=(8000, 10)).astype("f4") ** 3
    x = sources @ normal(1, 10, 10)
    found = x @ independent_filters(x, 300, Context())
    assert np.abs(np.corrcoef(found.T, sources.T)[:10, 10:]).max(0).min() > 0.95


def test_energies_group_the_filters_that_are_strong_together():
    rng = np.random.default_rng(0)
    y = np.arange(6000) % 4
    sources = rng.laplace(size=(6000, 12)) * np.where(np.arange(12) // 3 == y[:, None], 1, 0.15)
    x = (sources @ normal(1, 12, 12)).astype("f4")
    steps = (features.Pca(), features.Energies(neighbors=3, plain=0), models.Logistic())
    fitted = problem(x[:40], y[:40], x).after(*steps, context=Context())
    assert np.mean(follow([fitted.chain], x[40:], apply, {})[0].argmax(1) == y[40:]) > 0.9


def test_pooled_energies():
    x, groups, center = normal(0, 5, 7), (normal(1, 4, 4) > -0.5) * 1.0, normal(2, 4)
    roots = (normalize(x[:, :4]) ** 2 @ groups) ** 0.25
    found = layers.PooledEnergies(4).holding(7, groups, center)(x)
    np.testing.assert_allclose(found, np.c_[normalize(roots - center), normalize(x[:, 4:])], atol=2e-3)


def test_the_metric_is_a_root_of_the_discriminants_slopes():
    x, y = normal(0, 60, 4), np.arange(60) % 3
    x = (x - x.mean(0)).astype("f8")
    inverse = np.linalg.inv(np.cov(x.T, bias=True) + 0.3 * x.var() * np.eye(4))
    slopes = []
    for k in range(3):
        bend = inverse @ (x[y == k].T @ x[y == k] / 20 - x.T @ x / 60) @ inverse
        slopes.append(0.2**0.5 * x @ bend + inverse @ x[y == k].mean(0))
    outer = np.concatenate(slopes).T @ np.concatenate(slopes)
    expected = fractional_matrix_power(outer / np.linalg.norm(outer, 2) + 1e-4 * np.eye(4), 0.4)
    np.testing.assert_allclose(metric.class_metric(x, np.eye(3)[y], False), expected, atol=1e-4)


def test_the_taught_loss():
    x, pool, y, taught, moves = (
        normal(0, 6, 4),
        normal(1, 9, 4),
        np.arange(6) % 3,
        softmax(normal(2, 9, 3), 1),
        normal(3, 2, 16),
    )
    network = TaughtNetwork(layers.Mlp([5], seed=0), 3, width=4, count=2, noise=0.6, push=0, entropy=0, ramp=0)
    network(x)
    network.fade.assign(10), network.floor.assign(0.1), network.warps.assign(moves)
    w1, b1, w2, b2 = (weight.numpy().astype("f8") for weight in [*network.body.weights, *network.head.weights])
    mixture = Noise(tf.constant(np.float32([3]).view("i4"))).normal(2).numpy()[0]

    def logits(rows):
        return np.maximum(rows @ w1 + b1, 0) @ w2 + b2

    def moved(rows):
        noise = Noise(tf.range(len(rows)))
        jitter, amount = noise.normal(4).numpy(), noise.normal(1).numpy()
        return log_softmax(logits(rows + 0.3 * jitter + amount * rows @ (mixture @ moves).reshape(4, 4) / 2**0.5), 1)

    wanted = 0.6 * taught + 0.4 * softmax(2 * logits(pool), 1)
    expected = -moved(x)[np.arange(6), y].mean() - 2 * np.mean(np.sum(wanted * moved(pool), 1))
    labeled = Batch(tf.constant(x), tf.constant(y), Noise(tf.range(6)), 6)
    unlabeled = Batch(tf.constant(np.c_[pool, taught]), None, Noise(tf.range(9)), 9)
    assert float(network.objective(labeled, unlabeled, tf.constant(3.0))) == pytest.approx(expected, rel=1e-3)


def test_a_teacher_searches_on_few_labels_and_fits_them_all(monkeypatch):
    monkeypatch.setattr(ridge, "SEARCH_ROWS", 30)
    y = np.arange(100) // 2
    x = normal(0, 50, 20)[y] + 0.05 * normal(1, 100, 20)
    data = problem(x, y, x[:80])
    guesses = Teacher(data, "rbf", 80, Context()).guesses(data)
    assert np.array_equal(guesses.argmax(1), y[cdist(data.pool.sample(80), x).argmin(1)])


@pytest.mark.parametrize(("apart", "held"), [(0.1, True), (1, False)])
def test_a_network_is_held_to_a_weak_teacher(apart, held):
    y = np.arange(600) % 5
    x = apart * normal(0, 5, 20)[y] + normal(1, 600, 20)
    steps = [models.Taught(steps=20, hidden=(8,), warps=0, floor=floor) for floor in (0, 1)]
    free, copy = (problem(x[:100], y[:100], x).after(step, context=Context()).x for step in steps)
    assert np.allclose(free, copy, atol=1e-5) == held


def test_a_taught_network_follows_clusters_far_from_their_labels():
    rng, y = np.random.default_rng(0), np.arange(2000) % 2
    angle = rng.uniform(0, 2 * np.pi, 2000)
    x = (np.c_[np.cos(angle), np.sin(angle)] * (1 + y + 0.08 * rng.standard_normal(2000))[:, None]).astype("f4")
    few = np.arange(10)
    context, step = Context(), models.Taught(steps=400, hidden=(32, 32), warps=1, sign_blind=False, learning_rate=0.02)
    fitted = problem(x[few], y[few], x).after(step, context=context)
    assert np.mean(follow([fitted.chain], x, apply, {})[0].argmax(1) == y) > 0.95


@pytest.mark.parametrize(("labels", "axes", "used"), [(80, 16, True), (800, 16, False), (80, 150, False)])
def test_only_on_few_labels_do_energies_beat_a_cut_view_that_errs_a_little_less(labels, axes, used, monkeypatch):
    data, local = (
        problem(normal(0, labels, width), np.arange(labels) % 2, normal(1, 99, width)) for width in (axes, 128)
    )
    local = local.through(layers.Rescale())
    monkeypatch.setattr(view, "with_energies", lambda *_: local)
    monkeypatch.setattr(ridge, "trial", lambda seen: SimpleNamespace(error=1.1 if seen is local else 1, kernel="rbf"))
    assert (features.BestView(energies=[features.Energies()]).fit(data, Context()) == local.chain) == used
