"""Each method's loss and layers, against NumPy."""

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit, log_softmax, softmax

from bbtf import layers
from bbtf.features.denoising import Denoiser
from bbtf.layers.noise import Noise
from bbtf.layers.votes import AllLevels, Snapshots, Votes
from bbtf.models.entropy_min import EntropyNetwork
from bbtf.models.ladder import LadderNetwork
from bbtf.models.pseudo_label import PseudoLabelNetwork
from bbtf.models.sae import SupervisedAutoencoder
from bbtf.models.self_training import SelfTraining, Student, labels_with_floor
from bbtf.training import Batch

X, POOL = np.split(np.random.default_rng(0).standard_normal((16, 5)).astype("f4"), [6])
Y = np.arange(6) % 3


def scrambled(layer):
    """Built, and with no weight left at a start value that would hide a wrong term."""
    layer(X)
    rng = np.random.default_rng(1)
    for weight in layer.trainable_weights:
        weight.assign(0.6 * rng.standard_normal(weight.shape))
    return layer


def objective(method, step=0, pool=POOL):
    labeled = Batch(tf.constant(X), tf.constant(Y, tf.int32), Noise(np.arange(6)), 6)
    return float(method.objective(labeled, Batch(tf.constant(pool), None, Noise(np.arange(6, 16)), 10), float(step)))


def relu_layers(mlp, x):
    weights = mlp.get_weights()
    for kernel, bias in zip(weights[::2], weights[1::2], strict=True):
        x = np.maximum(x @ kernel + bias, 0)
    return x


def affine(layer, x):
    kernel, bias = layer.get_weights()
    return x @ kernel + bias


def logits(network, x):
    return affine(network.head, relu_layers(network.body, x))


def mistakes(scores, y):
    return -log_softmax(scores, axis=1)[np.arange(len(y)), y]


@pytest.mark.parametrize(("step", "weight"), [(0, 0), (100, 0), (350, 1.5), (600, 3), (900, 3)])
def test_pseudo_labels_follow_lees_ramp(step, weight):
    network = scrambled(PseudoLabelNetwork(layers.Mlp([4]), 3, alpha=3, ramp_start=100, ramp_end=600))
    pool = logits(network, POOL)
    expected = mistakes(logits(network, X), Y).mean() + weight * mistakes(pool, pool.argmax(1)).mean()
    assert objective(network, step) == pytest.approx(expected, rel=1e-5)


def test_sigmoid_outputs_under_a_threshold():
    network = scrambled(PseudoLabelNetwork(layers.Mlp([4]), 3, alpha=2, link="sigmoid"))
    pool = logits(network, POOL)
    confidence = softmax(pool, axis=1).max(1)
    network.threshold = float(confidence.mean())

    def binary(scores, y):
        return -np.log(np.where(np.eye(3)[y], expit(scores), expit(-scores))).sum(1)

    unlabeled = np.mean(binary(pool, pool.argmax(1)) * (confidence >= confidence.mean()))
    assert objective(network, 5000) == pytest.approx(binary(logits(network, X), Y).mean() + 2 * unlabeled, rel=1e-5)


def test_a_pseudo_label_comes_from_the_clean_row_and_is_learned_on_the_noisy_one():
    network = scrambled(PseudoLabelNetwork(layers.Mlp([4]), 3, alpha=1, noise=2 * 5**0.5))
    moves = 2 * Noise(np.arange(16)).normal(5).numpy()
    clean, noisy = logits(network, POOL), logits(network, POOL + moves[6:])
    assert (clean.argmax(1) != noisy.argmax(1)).any()
    expected = mistakes(logits(network, X + moves[:6]), Y).mean() + mistakes(noisy, clean.argmax(1)).mean()
    assert objective(network, 5000) == pytest.approx(expected, rel=1e-5)


def test_entropy():
    network = scrambled(EntropyNetwork(layers.Mlp([4]), 3, alpha=0.7))
    p = softmax(logits(network, POOL), axis=1)
    expected = mistakes(logits(network, X), Y).mean() - 0.7 * np.sum(p * np.log(p)) / 10
    assert objective(network, 5000) == pytest.approx(expected, rel=1e-5)


def test_equal_rows_is_one_mean_over_labeled_and_pool_rows():
    alpha, guesses = SelfTraining(equal_rows=True, ramp_end=0).weight(1, 10, 6), np.arange(10) % 2
    network = scrambled(Student(layers.Mlp([4]), 3))
    together = mistakes(logits(network, np.r_[X, POOL]), np.r_[Y, guesses]).mean()
    taught = np.c_[POOL, alpha * np.eye(3, dtype="f4")[guesses]]
    assert objective(network, pool=taught) == pytest.approx(together * 16 / 6, rel=1e-5)


def test_the_ramp_over_rounds():
    step = SelfTraining(alpha=2, rounds=8, ramp_end=0.5)
    assert [step.weight(round_, 100, 10) for round_ in range(6)] == [0, 0.5, 1, 1.5, 2, 2]


def test_a_class_under_its_floor_takes_its_likeliest_rows():
    rare = np.array([0.1, 0.4, 0.6, 0.2, 0.3])
    assert labels_with_floor(np.c_[1 - rare, rare], np.array([1, 3])).tolist() == [0, 1, 1, 0, 1]


def test_denoiser():
    denoiser = scrambled(Denoiser(layers.Mlp([4], input_dropout=0.25), noise=0.5))
    noise = Noise(np.arange(6, 16))
    corrupted = (POOL + 0.5 * noise.normal(5).numpy()) * (noise.uniform(5).numpy() >= 0.25) / 0.75
    decoder = np.exp(denoiser.log_gain.numpy()) * denoiser.encoder.get_weights()[0].T
    restored = relu_layers(denoiser.encoder, corrupted) @ decoder + denoiser.offset.numpy()
    assert objective(denoiser) == pytest.approx(np.mean((restored - POOL) ** 2), rel=1e-5)


@pytest.mark.parametrize("weight", [0, 2])
def test_the_supervised_autoencoder_reconstructs_labeled_and_pool_rows(weight):
    model = scrambled(SupervisedAutoencoder(layers.Mlp([7, 4, 2]), 3, class_weight=0.1, reconstruction_weight=weight))
    assert [kernel.shape for kernel in model.decoder.get_weights()[::2]] == [(2, 4), (4, 7)]
    rows = np.r_[X, POOL]
    error = np.mean((affine(model.columns, relu_layers(model.decoder, relu_layers(model.body, rows))) - rows) ** 2)
    assert objective(model) == pytest.approx(0.1 * mistakes(logits(model, X), Y).mean() + weight * error, rel=1e-5)


def test_ladder():
    ladder = scrambled(LadderNetwork([4], 3, noise=0.5, hidden_noise=0.2, denoising=[7, 0.3]))
    (w1, b1), (w2, b2) = ((rung.kernel.numpy(), rung.shift.numpy()) for rung in ladder.rungs)
    v1, v2 = (descent.kernel.numpy() for descent in ladder.descents)
    noise, x = Noise(np.arange(16)), np.r_[X, POOL]

    def scaled(values, like=None):
        like = values if like is None else like
        return (values - like.mean(0)) / np.sqrt(like.var(0) + 1e-4)

    def combine(level, z, u):
        a, u = ladder.combinators[level].coefficients.numpy().reshape(10, -1), scaled(u)
        mean = a[0] * expit(a[1] * u + a[2]) + a[3] * u + a[4]
        return (z - mean) * (a[5] * expit(a[6] * u + a[7]) + a[8] * u + a[9]) + mean

    clean1 = x @ w1
    clean2 = np.maximum(scaled(clean1) + b1, 0) @ w2
    noisy0 = x + 0.5 * noise.normal(5).numpy()
    noisy1 = scaled(noisy0 @ w1) + 0.2 * noise.normal(4).numpy()
    noisy2 = scaled(np.maximum(noisy1 + b1, 0) @ w2) + 0.2 * noise.normal(3).numpy()
    scores = ladder.gain.numpy() * (noisy2 + b2)
    restored2 = combine(2, noisy2, softmax(scores, axis=1))
    restored1 = combine(1, noisy1, restored2 @ v2)
    restored0 = combine(0, noisy0, restored1 @ v1)
    hidden = sum(np.mean((scaled(r, z) - scaled(z)) ** 2) for r, z in ((restored1, clean1), (restored2, clean2)))
    expected = mistakes(scores[:6], Y).mean() + 7 * np.mean((restored0 - x) ** 2) + 0.3 * hidden
    assert objective(ladder) == pytest.approx(expected, rel=1e-4)
    np.testing.assert_allclose(ladder.rungs[0].mean, 0.05 * clean1.mean(0), atol=1e-6)


def test_the_ladders_plain_layers_are_its_clean_encoder():
    ladder = scrambled(LadderNetwork([6, 4], 3))
    scores, levels = ladder.encode(POOL)
    for rung, (_, mean, deviation) in zip(ladder.rungs, levels[1:], strict=True):
        rung.mean.assign(mean)
        rung.deviation.assign(deviation)
    body, head = ladder.as_layers()
    for answers in (head(body(POOL)), ladder(POOL)):
        np.testing.assert_allclose(answers, softmax(scores, axis=1), atol=1e-5)


def test_votes():
    snapshots, levels = scrambled(Snapshots(2, [3])), scrambled(AllLevels([3]))
    np.testing.assert_allclose(snapshots(X), np.hstack([relu_layers(b, X) for b in snapshots.bodies]), atol=1e-6)
    np.testing.assert_allclose(levels(X), np.c_[X, relu_layers(levels, X)], atol=1e-6)
    mean, stack = (scrambled(Votes([2, 3], 4, average=average)) for average in (True, False))
    first, second = softmax(affine(mean.heads[0], X[:, :2]), axis=1), softmax(affine(mean.heads[1], X[:, 2:]), axis=1)
    np.testing.assert_allclose(mean(X), (first + second) / 2, atol=1e-6)
    np.testing.assert_allclose(stack(X), np.c_[first, second], atol=1e-6)
