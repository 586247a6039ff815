"""Runs that earlier releases wrote. They were trained on generated rows."""

import json
from pathlib import Path

import numpy as np

import bbtf
from bbtf.data import Rows
from bbtf.runs.job import Job, read_config
from bbtf.runs.runner import Runner

RELEASED = Path(__file__).parent / "released"


def test_a_run_of_format_1_gives_its_answers():
    stored = json.loads((RELEASED / "format-1-answers.json").read_text())
    x = np.array(stored["x"], "f4")
    np.testing.assert_allclose(bbtf.load(RELEASED / "format-1").predict_proba(x), stored["p"], atol=1e-5)
    np.testing.assert_allclose(Runner.open(RELEASED / "format-1").answer(Rows(x))[1], stored["p"], atol=1e-5)


def test_its_config_is_still_a_job():
    job = Job.resolve(config=read_config(RELEASED / "format-1-auto.json"))
    assert (job.model, job.recipe.folds, job.recipe.classifier.steps, job.time_limit) == ("auto", 2, 100, None)
