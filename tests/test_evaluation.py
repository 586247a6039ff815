import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax
from sklearn import metrics as sk

from bbtf.evaluation import diagnostics
from bbtf.evaluation.calibration import Calibration, blend, calibrate, contenders, decision_weights
from bbtf.evaluation.folds import make_folds
from bbtf.evaluation.intervals import estimate, paired_gain, raised
from bbtf.evaluation.metrics import Answers, Metric
from bbtf.evaluation.out_of_fold import Choice, OutOfFold
from bbtf.validation.averaging import gain_over, sharpening

seeds = st.integers(0, 10_000)


def drawn(seed, rows=200, classes=3, strength=2.0):
    """Answers whose probabilities are the true ones, and their logits."""
    rng = np.random.default_rng(seed)
    logits = strength * rng.standard_normal((rows, classes))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    return Answers(y, logits.argmax(1), softmax(logits, axis=1), rng.integers(15, size=rows)), logits


@given(seeds, st.integers(2, 4))
def test_metrics_agree_with_scikit_learn(seed, classes):
    a, _ = drawn(seed, classes=classes)
    assert Metric("accuracy")(a) == pytest.approx(sk.accuracy_score(a.y, a.predicted))
    assert Metric("balanced_accuracy")(a) == pytest.approx(sk.balanced_accuracy_score(a.y, a.predicted))
    assert Metric("mcc")(a) == pytest.approx(sk.matthews_corrcoef(a.y, a.predicted))
    assert Metric("auc")(a) == pytest.approx(sk.roc_auc_score(np.eye(classes)[a.y], a.probabilities))
    precisions = [
        sk.average_precision_score(a.y[rows] == 0, a.probabilities[rows, 0]) if np.any(a.y[rows] == 0) else 0
        for rows in (a.groups == group for group in set(a.groups))
    ]
    assert Metric("map", positive=0)(a) == pytest.approx(np.mean(precisions))


def test_an_unknown_class_counts_as_wrong():
    assert Metric()(Answers(np.array([0, 2]), np.array([0, 1]), np.eye(2))) == 0.5


@given(st.lists(st.integers(0, 3), min_size=2, max_size=60), st.integers(2, 6), seeds)
def test_folds_hold_each_row_out_once_and_spread_each_class(labels, count, seed):
    y = np.array(labels)
    folds = make_folds(y, count, seed)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(len(y)))
    assert all(sorted([*train, *held]) == list(range(len(y))) and len(train) for train, held in folds)
    assert np.ptp([np.bincount(y[held], minlength=4) for _, held in folds], axis=0).max() <= 1


@given(seeds, st.booleans())
def test_folds_keep_groups_whole_and_never_train_on_the_future(seed, timed):
    rng = np.random.default_rng(seed)
    y, groups = rng.integers(2, size=80), rng.integers(20, size=80)
    times = rng.integers(12, size=20)[groups].astype(float) if timed else None
    folds = make_folds(y, 4, seed, groups, times)
    assert len(folds) >= 2
    for train, held in folds:
        assert not set(groups[train]) & set(groups[held])
        assert not timed or times[train].max() < times[held].min()


def test_time_folds_split_two_times_of_very_different_size():
    ((train, held),) = make_folds(np.arange(100) % 2, 5, 0, times=np.repeat([2023.0, 2024.0], [10, 90]))
    assert (len(train), len(held)) == (10, 90)


def test_calibration_undoes_overconfidence_and_the_blend_drops_a_useless_model():
    answers, logits = drawn(0, rows=4000)
    assert calibrate(3 * logits[None], answers.y).weights[0] == pytest.approx(1 / 3, rel=0.07)
    weights = blend(np.stack([drawn(1, rows=4000)[1], logits]), answers.y).weights
    assert weights[0] == 0 and weights[1] == pytest.approx(1, rel=0.07)
    assert diagnostics.reliability(answers)["error"] < 0.025


def test_the_threshold_for_mcc_is_near_the_best_one():
    rng = np.random.default_rng(0)
    p = 1 / (1 + np.exp(3.5 - 1.3 * rng.standard_normal(40_000)))
    y, probabilities = rng.random(len(p)) < p, np.c_[1 - p, p]
    chosen = (
        probabilities * decision_weights(probabilities[:800], Metric("mcc"), probabilities.mean(0), y[:800] * 1)
    ).argmax(1)
    best = max(sk.matthews_corrcoef(y, p > cut) for cut in np.linspace(0.05, 0.5, 10))
    assert sk.matthews_corrcoef(y, chosen) > best - 0.01 > sk.matthews_corrcoef(y, p > 0.5)


def test_choosing_among_useless_candidates_scores_chance():
    rng, scores = np.random.default_rng(0), []
    for seed in range(8):
        y = rng.permutation(np.arange(60) % 2)
        held = OutOfFold.of(make_folds(y, 3, seed), y, None)
        scores.append(Metric()(held.answers(log_softmax(rng.standard_normal((6, 60, 2)), axis=2), Metric())))
    assert np.mean(scores) == pytest.approx(0.5, abs=0.05)


def test_intervals():
    y = np.arange(100) % 2
    right = Answers(y, np.where(np.arange(100) < 80, y, 1 - y), np.full((100, 2), 0.5))
    # Wilson's interval for 80% of 100 / 1.5 rows
    assert estimate(right, Metric(), 0) == pytest.approx({"value": 0.8, "low": 0.6889, "high": 0.8784}, abs=1e-4)
    assert paired_gain(right, right, Metric(), 0) == {"value": 0, "low": 0, "high": 0}
    perfect = estimate(Answers(y, y, right.probabilities), Metric("balanced_accuracy"), 0)
    assert perfect == pytest.approx({"value": 1, "low": 0.97, "high": 1}), "the rule of three"
    grouped = estimate(Answers(y, right.predicted, right.probabilities, np.arange(100) // 10), Metric(), 0)
    assert grouped["low"] <= 0.6, "the errors lie in two groups of ten, so there is far less evidence"


def test_diagnostics_find_a_shifted_pool_a_lost_class_and_a_wrong_label(blobs):
    x, other = blobs(200)[0], blobs(200, seed=1)[0]
    assert not diagnostics.shift(x, other, 0)["unlike"]
    assert diagnostics.shift(x, other + 2, 0)["unlike"]
    assert list(diagnostics.starved(np.array([90, 10]), np.array([1995, 5]))) == [1]
    assert not len(diagnostics.starved(np.array([50, 50]), np.array([1700, 300])))
    probabilities = np.array([[0.9, 0.1], [0.99, 0.01], [0.6, 0.4]])
    assert list(diagnostics.suspects(Answers(np.array([0, 1, 1]), np.zeros(3, int), probabilities))) == [1]


@given(st.integers(0, 10_000))
def test_the_gain_of_averaging_is_the_expected_one(seed):
    members = np.random.default_rng(seed).dirichlet(np.ones(4), (3, 50))
    average = members.mean(0)
    expected = average.max(1).mean() - np.mean([average[np.arange(50), p.argmax(1)] for p in members])
    alone = [(p.argmax(1), p) for p in members]
    assert gain_over((average.argmax(1), average), alone, Metric()) == pytest.approx(expected, abs=0.002)
    assert gain_over(alone[0], alone[:1], Metric("mcc")) == 0


def test_an_expected_gain_never_lifts_an_interval_off_zero():
    found = {"value": 0.02, "low": -0.01, "high": 0.05}
    assert raised(found, 0.03) == pytest.approx({"value": 0.05, "low": -0.01, "high": 0.11})
    assert raised(found, -0.01) == pytest.approx({"value": 0.01, "low": -0.03, "high": 0.05})


def test_few_rows_keep_a_near_rival_in_the_blend_but_not_a_clearly_worse_one():
    y, wrong = np.arange(100) % 2, np.arange(100) < np.array([[4], [8], [14]])
    log_p = np.log(np.where((np.eye(2)[y] == 1) != wrong[..., None], 0.9, 0.1))
    assert contenders(log_p, y) == [0, 1]  # 4 / √4 and 10 / √10 standard errors
    assert (blend(log_p, y).weights > 0).tolist() == [True, True, False]


@pytest.mark.parametrize("noise", [0, 0.8, 1.5])
def test_sharpening_calibrates_an_average_without_labels(noise):
    """Each model sees the true logits through its own noise, and is calibrated on the labels."""
    rng = np.random.default_rng(0)
    logits = 2 * rng.standard_normal((30_000, 4))
    y = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)
    seen = logits + noise * rng.standard_normal((6, *logits.shape))
    alone = softmax(calibrate(seen[:1], y).weights[0] * seen, axis=2)
    wanted = calibrate(np.log(alone.mean(0))[None], y).weights[0]
    assert sharpening(alone.mean(0), alone) == pytest.approx(min(wanted, 1.5), abs=0.05)


@given(seeds, st.floats(1, 1.5))
def test_a_sharpened_choice_gives_the_same_classes(seed, power):
    rng = np.random.default_rng(seed)
    choice, log_p = Choice(Calibration(rng.random(2), rng.random(3), 0), rng.random(3)), -rng.random((2, 20, 3))
    (classes, p), (same, sharper) = choice.answer(log_p), choice.sharpened(power).answer(log_p)
    np.testing.assert_array_equal(same, classes)
    np.testing.assert_allclose(sharper, p**power / np.sum(p**power, axis=1, keepdims=True))
