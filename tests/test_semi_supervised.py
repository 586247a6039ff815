"""What the semi-supervised steps do with a pool."""

from pathlib import Path

import numpy as np
import pytest

import bbtf
from bbtf.features.denoising import DenoisingAutoencoder
from bbtf.models import Network
from bbtf.models.dae_pseudo_label import DaePseudoLabel
from bbtf.models.entropy_min import EntropyMin
from bbtf.models.label_history import LabelHistory
from bbtf.models.ladder import Ladder
from bbtf.models.pseudo_label import PseudoLabel
from bbtf.models.self_training import SelfTraining
from bbtf.models.voting import HorizontalVoting
from bbtf.runs.job import Job, read_config
from bbtf.training import Context, Pool, Problem, Resources, apply, train
from bbtf.training.strategy import make_strategy

CONFIGS = ["lee-pseudo-label", "lee-dae-pseudo-label", "xie", "sae", "ladder", "nandi-self-training"]


def problem(x, y, pool):
    return Problem(x, y, int(y.max()) + 1, Pool.of(pool, seed=0), len(pool))


def answers(layers, x):
    for layer in layers:
        x = apply(layer, x)
    return x


def overlapping(rows, seed):
    """Two Gaussians two deviations apart, at 90:10. The best rule gives the rare class 6% of the rows."""
    y = (np.arange(rows) % 10 == 0).astype(int)
    return (np.random.default_rng(seed).standard_normal((rows, 6)) + 2 * y[:, None] / 6**0.5).astype("f4"), y


@pytest.fixture
def small(blobs):
    return problem(*blobs(30), blobs(200, seed=1)[0])


def test_the_history_counts_rows_that_pass_and_labels_that_flip():
    context = Context()
    history = LabelHistory(context, threshold=0.7)
    for step, second in ((10, [0.1, 0.4, 0.8, 0.9]), (20, [0.1, 0.75, 0.8, 0.6])):
        history.add(step, np.c_[1 - np.array(second), second, np.zeros(4)])
    history.warn_if_unused()
    assert context.notes[""] == {
        "pseudo_labels": [
            {"step": 10, "histogram": [1, 2, 0], "flip_rate": None},
            {"step": 20, "histogram": [1, 2, 0], "flip_rate": 0.25},
        ]
    }


@pytest.mark.parametrize("kind", [PseudoLabel, SelfTraining])
def test_the_report_says_when_no_pool_row_passes_the_threshold(kind, blobs, caplog):
    recipe = bbtf.Recipe(classifier=kind(threshold=0.9999, steps=20, learning_rate=1e-4, hidden=(8,)))
    x, y = blobs(30)
    model = bbtf.Classifier(recipe).fit(x / 10, y, unlabeled=blobs(100, seed=1)[0] / 10)
    notes = model.report_["steps"]
    assert "no pool row passed the confidence threshold of 0.9999" in notes[kind.kind()]["warning"]
    assert "no pool row passed" in caplog.text and "no pool row passed" in model.report_["verdict"][-1].lower()
    assert {tuple(look["histogram"]) for look in notes[kind.kind()]["pseudo_labels"]} == {(0, 0, 0)}
    assert np.isfinite([loss for found in notes.values() for loss in found.get("loss", [])]).all()
    np.testing.assert_allclose(model.predict_proba(x).sum(1), 1, atol=1e-5)


@pytest.mark.parametrize(
    "step",
    [
        PseudoLabel(steps=1500, hidden=(32,)),
        EntropyMin(steps=1500, hidden=(32,)),
        SelfTraining(steps=300, hidden=(32,)),
    ],
    ids=lambda step: step.kind(),
)
def test_overlapping_classes_at_90_to_10_do_not_collapse(step):
    context, (test, truth) = Context(), overlapping(2000, 2)
    chosen = answers(problem(*overlapping(200, 0), overlapping(2000, 1)[0]).fit(step, context), test).argmax(1)
    assert context.notes[step.kind()]["pseudo_labels"][-1]["histogram"][1] > 0.04 * 2000
    assert chosen[truth == 1].mean() > 0.3
    assert np.mean(chosen == truth) > 0.905


def test_without_the_floor_they_do():
    step, context = PseudoLabel(steps=1500, hidden=(32,), floor=0), Context()
    problem(*overlapping(200, 0), overlapping(2000, 1)[0]).fit(step, context)
    assert context.notes["pseudo-label"]["pseudo_labels"][-1]["histogram"][1] < 0.02 * 2000


def test_self_training_stops_once_the_ramp_is_over_and_the_labels_settle(small):
    context = Context()
    small.fit(SelfTraining(steps=100, hidden=(16,), rounds=10, ramp_end=0.2, settled=0.03), context)
    looks = context.notes["self-training"]["pseudo_labels"]
    assert [look["step"] for look in looks] == [100, 200, 300]
    assert max(look["flip_rate"] for look in looks[1:]) < 0.03
    np.testing.assert_allclose(looks[-1]["histogram"], [67, 67, 66], atol=2)


def test_the_first_layer_starts_as_the_autoencoder(small):
    step, context = DaePseudoLabel(hidden=(16, 8), dae_steps=300, steps=1, learning_rate=1e-9), Context()
    body, _ = small.fit(step, context)
    losses = context.notes["dae-pseudo-label/denoising-autoencoder/layer 1"]["loss"]
    assert losses[-1] < 0.8 * losses[0]
    same_place = context.within(step.kind()).reseeded((0, step.kind())).reseeded(None)
    np.testing.assert_allclose(body.get_weights()[0], step.pretrained(small, same_place)[0], atol=1e-6)


def test_a_stacked_autoencoder_has_a_trained_layer_for_each_width(small):
    context = Context()
    stack = small.fit(DenoisingAutoencoder(hidden=(16, 5), steps=300), context)
    assert answers(stack, small.x).shape == (30, 5)
    assert [notes["loss"][-1] < notes["loss"][0] for notes in context.notes.values()] == [True, True]


def test_horizontal_voting_is_the_mean_of_the_last_snapshots(small):
    step, seen = HorizontalVoting(hidden=(6, 4), steps=40, snapshots=2, window=0.5), {}

    def watch(network, done):
        seen[done] = apply(network, small.x)

    train(lambda: Network(step.body(0), small.classes), step, Context(), x=small.x, y=small.y, watch=watch, every=10)
    assert np.abs(seen[30] - seen[40]).max() > 1e-3
    np.testing.assert_allclose(answers(step.fit(small, Context()), small.x), (seen[30] + seen[40]) / 2, atol=1e-6)


@pytest.mark.parametrize(
    "step", [PseudoLabel(steps=10, hidden=(8,), floor=1), Ladder(steps=10, hidden=(8,))], ids=lambda step: step.kind()
)
def test_two_replicas_match_one_device(step, small):
    mirrored = Context(resources=Resources(strategy=make_strategy("mirrored")))
    one, two = (answers(small.fit(step, context), small.x) for context in (Context(), mirrored))
    np.testing.assert_allclose(two, one, atol=2e-3)


@pytest.mark.parametrize("name", CONFIGS)
def test_a_papers_config_is_its_recipe_with_other_settings(name):
    job = Job.resolve(config=read_config(Path(__file__).parents[1] / f"configs/{name}.toml"))
    default = Job.resolve(job.model).recipe.classifier
    assert type(job.recipe.classifier) is type(default)
    assert job.recipe.classifier != default
