"""What makes a model answer faster: fused layers, and a student in place of a blend."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bbtf
from bbtf import layers
from bbtf.auto import student
from bbtf.data import Rows
from bbtf.graph import follow, fused
from bbtf.runs.runner import Runner
from bbtf.training import apply

seeds = st.integers(0, 10_000)


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape).astype("f4")


@given(seeds, st.lists(st.sampled_from("PRU"), max_size=5), st.lists(st.sampled_from("PRU"), min_size=1, max_size=3))
def test_fused_chains_give_the_same_answers_with_no_more_work(seed, trunk, branch):
    rng = np.random.default_rng(seed)

    def grown(kinds, width):
        chain = []
        for kind in kinds:
            if kind == "P":
                matrix = rng.standard_normal((width, rng.integers(2, 7)))
                chain.append(layers.Project(matrix.shape[1]).holding(width, matrix))
                width = matrix.shape[1]
            else:
                chain.append(
                    layers.Rescale().holding(width, *rng.random((2, width))) if kind == "R" else layers.UnitLength()
                )
        return tuple(chain), width

    def work(chains):
        return sum(np.size(layer.matrix) for layer in set(sum(chains, ())) if isinstance(layer, layers.Project))

    start, width = grown(trunk, 6)
    chains, x = [start + grown(branch, width)[0] for _ in range(2)], normal(seed, 5, 6)
    shorter = list(map(fused(chains).get, chains))
    for found, expected in zip(follow(shorter, x, apply, {}), follow(chains, x, apply, {}), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-3, rtol=1e-3)
    assert work(shorter) <= work(chains)


@given(
    seeds, st.sampled_from([0, np.nan, 3e38, -3e38, 1e8]), st.sampled_from([1, 1e-30, 1e6]), st.sampled_from([3, 1e4])
)
def test_wide_rows_are_reduced_as_by_the_three_layers(seed, odd, unit, offset):
    center, scale = unit * offset * normal(seed, 320), np.r_[0, np.full(319, 1 / unit)]
    chain = (
        layers.Encode([], layers.Impute().holding(320, center + unit)),
        layers.Rescale().holding(320, center, scale),
        layers.Project(4).holding(320, normal(seed + 1, 320, 4) / 18),
    )
    x = center + unit * normal(seed + 2, 3, 320)
    x[0, seed % 3] = odd
    shorter = fused([chain])[chain]
    found, expected = follow([shorter, chain], Rows(x), apply, {})
    np.testing.assert_allclose(found, expected, atol=1e-3, rtol=1e-3)
    assert len(shorter) == (1 if offset == 3 and unit > 1e-30 else 3)


@pytest.mark.parametrize(("steps", "kept"), [(600, True), (1, False)], ids=["a close copy", "a poor one"])
def test_a_student_replaces_the_blend_only_if_it_is_close(steps, kept, monkeypatch, tmp_path):
    policy = {"slow_weights": 0, "student_rows": 0, "student_share": 1, "student_loss": 5}
    monkeypatch.setattr(student, "NETWORK", student.NETWORK.model_copy(update={"steps": steps}))
    y = np.arange(4000) % 3
    x = (normal(0, 3, 8)[y] + normal(1, 4000, 8)) @ normal(2, 8, 310)
    model = bbtf.Classifier(settings={"steps": 100, "folds": 2} | policy).fit(x[:60], y[:60], unlabeled=x[60:3000])
    assert bool(model.report_["student_agreement"]) == kept == ("copies" in " ".join(model.report_["verdict"]))
    assert (sum(isinstance(layer, layers.Head) for layer in model.run_.model.layers) == 1) == kept
    assert model.score(x[3000:], y[3000:]) > 0.8

    model.save(tmp_path / "run")
    x[-1, 0] = np.nan
    expected = model.predict_proba(x[-9:])
    np.testing.assert_allclose(bbtf.load(tmp_path / "run").predict_proba(x[-9:]), expected, atol=1e-5)
    np.testing.assert_allclose(Runner.open(tmp_path / "run").answer(Rows(x[-9:]))[1], expected, atol=1e-5)


def test_blocks_that_run_side_by_side_are_answered_in_order(blobs):
    model, (x, _) = bbtf.Classifier("logistic").fit(*blobs(60)), blobs(5000, seed=1)
    expected = model.run_.model(x.astype("f4")).numpy()
    np.testing.assert_allclose(model.predict_proba(x), expected, atol=1e-5)
