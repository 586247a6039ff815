"""Killed commands, and commands on two machines."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import bbtf
from bbtf.cli import main
from bbtf.features import BestView

# Which steps are slow enough to be saved would otherwise depend on the machine.
SAVES_EVERY_STEP = "import bbtf.cli, bbtf.training.checkpoints as c; c.MIN_SECONDS = 0; bbtf.cli.main()"


@pytest.fixture
def train(blobs, tmp_path):
    """The start of a command, on a table with named columns of several kinds."""
    x, y = blobs(700, width=4)
    frame = pd.DataFrame(x / 2, columns=list("abcd")).assign(color=np.array(["red", "grün"])[(x[:, 0] > 0) * 1])
    frame.assign(label=[*y[:45], *[None] * 655]).to_csv(tmp_path / "rows.csv", index=False)
    return ["train", str(tmp_path / "rows.csv")]


def answers(run):
    return bbtf.load(run).predict_proba(run.parent / "rows.csv")


def wait_for(stage, process):
    lines = []
    for line in process.stderr:
        if f"{stage}:" in line:
            return
        lines.append(line)
    pytest.fail("".join(lines[-40:]))


def test_a_killed_command_resumes_to_the_same_model(train, tmp_path, monkeypatch, capsys):
    job, run = [*train, "--set=steps=100", "--set=folds=2", "--set=few_labels=1"], tmp_path / "run"
    assert main([*job, "--out", str(tmp_path / "unbroken")]) == 0
    with subprocess.Popen(
        [sys.executable, "-c", SAVES_EVERY_STEP, *job, "--out", run], stderr=subprocess.PIPE, text=True
    ) as killed:
        wait_for("taught", killed)
        killed.kill()
    assert not run.exists()

    for change, named in (
        ("--set=steps=101", "policy.steps was 100, and is now 101"),
        ("--ignore=a", "the data has changed"),
    ):
        assert main([*job, change, "--out", str(run), "--resume"]) == 2
        assert named in capsys.readouterr().err

    fits, fit = [], BestView.fit
    monkeypatch.setattr(BestView, "fit", lambda *arguments: fits.append(1) or fit(*arguments))
    assert main([*job, "--out", str(run), "--resume"]) == 0
    assert len(fits) <= 1, "the first view search had finished"
    np.testing.assert_array_equal(answers(run), answers(tmp_path / "unbroken"))
    resumed, unbroken = (json.loads((folder / "report.json").read_text()) for folder in (run, tmp_path / "unbroken"))
    assert resumed | {"seconds": 0} == unbroken | {"seconds": 0}
    assert not (tmp_path / "run.partial").exists()
    assert main([*job, "--out", str(run), "--resume"]) == 0, "it may have been killed just after it finished"


def test_tensorboard_logs(train, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    assert (
        main([*train, "--model=mlp", "--set=steps=200", f"--tensorboard={tmp_path}/logs", f"--out={tmp_path}/run"]) == 0
    )
    assert [event.step for event in EventAccumulator(str(tmp_path / "logs")).Reload().Tensors("mlp/loss")] == [100, 200]


@pytest.fixture
def start_workers():
    """Starts a command on two workers. They listen on every interface, so they get a network with loopback alone."""
    isolate = ["unshare", "--map-root-user", "--net", "sh", "-c"]
    if (
        not all(map(shutil.which, ("unshare", "nsenter", "ip")))
        or subprocess.run([*isolate, "ip link set lo up"]).returncode
    ):
        pytest.skip("no network namespace can be made here")
    holder = subprocess.Popen([*isolate, "ip link set lo up && echo up && exec sleep 1500"], stdout=subprocess.PIPE)
    holder.stdout.readline()
    enter, processes = ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"], [holder]

    def start(*arguments):
        cluster = {"worker": [f"127.0.0.1:{20000 + len(processes) + index}" for index in range(2)]}
        for index in range(2):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            plain = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
            options = {"env": plain | {"TF_CONFIG": config}, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            processes.append(subprocess.Popen([*enter, sys.executable, *map(str, arguments)], text=True, **options))
        return processes[-2:]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def finish(process):
    out, err = process.communicate(timeout=400)
    assert process.returncode == 0, err[-3000:]
    return out


def test_two_workers_match_one_device_even_after_one_dies(train, tmp_path, start_workers):
    job = [*train, "--model=sparse-filter-mlp", "--set=units=8", "--set=sets=2", "--set=keep=1.0", "--set=hidden=[8]"]
    job += ["--set=sparse-filtering.steps=20", "--set=steps=200", "--set=optimizer=sgd", "--set=batch=7"]
    spread = ["-m", "bbtf", *job, "--strategy=multi-worker", "--resume", "--out", tmp_path / "run"]
    chief, other = start_workers(*spread)
    wait_for("sparse-filtering", chief)
    other.kill()
    assert "--resume" in chief.communicate(timeout=200)[1] and chief.returncode == 2
    assert not (tmp_path / "run").exists()

    chief, other = start_workers(*spread)
    assert "The run is in" in finish(chief) and finish(other) == ""
    assert main([*job, "--out", str(tmp_path / "alone")]) == 0
    np.testing.assert_allclose(answers(tmp_path / "run"), answers(tmp_path / "alone"), atol=1e-3)


def test_two_workers_take_the_steps_that_the_chief_has_time_for(train, tmp_path, start_workers):
    job = [*train, "--model=mlp", "--set=hidden=[8]", "--set=steps=200", "--set=optimizer=sgd", "--time-limit=0.1"]
    for worker in start_workers("-m", "bbtf", *job, "--strategy=multi-worker", "--out", tmp_path / "run"):
        finish(worker)
    assert json.loads((tmp_path / "run" / "config.json").read_text())["counts"]["mlp"] == [1, 1]
    assert main([*train, f"--config={tmp_path}/run/config.json", f"--out={tmp_path}/alone"]) == 0
    np.testing.assert_allclose(answers(tmp_path / "run"), answers(tmp_path / "alone"), atol=1e-4)
