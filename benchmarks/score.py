"""Trains recipes on a task with the `bbtf` command, and prints a table of their test scores, times and memory.

    python benchmarks/score.py TASK_FOLDER MODEL... [-- TRAIN OPTIONS]

A task folder holds labeled.npz, unlabeled.npy, test.npy and test_labels.npy: see make_task.py. A MODEL is a recipe's
name, or a config file.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bbtf.evaluation.metrics import Answers, Metric

BBTF = [sys.executable, "-m", "bbtf"]


@dataclass
class Result:
    answers: Answers
    """For the test rows."""
    report: dict
    seconds: float
    """Of the whole `train` command, as are the next two."""
    processor_seconds: float
    gib: float

    @property
    def score(self) -> float:
        """By the run's own metric, times 100."""
        return 100 * Metric(self.report["metric"])(self.answers)

    def __str__(self) -> str:
        return f"| {self.score:.1f} | {self.seconds:.0f} | {self.processor_seconds:.0f} | {self.gib:.1f} |"


def measure(task: Path, model: str, options: list[str]) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        files = [task / "labeled.npz", "--unlabeled", task / "unlabeled.npy", "--out", f"{folder}/run"]
        choice = ["--config" if model.endswith((".toml", ".json")) else "--model", model]
        start = time.perf_counter()
        process = subprocess.Popen([*BBTF, "train", *files, *choice, *options], stdout=sys.stderr)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            raise SystemExit(f"{model} failed")
        lines = subprocess.check_output([*BBTF, "predict", f"{folder}/run", task / "test.npy"], text=True).splitlines()
        report = json.loads(Path(folder, "run", "report.json").read_text())
    table, index = np.array(list(csv.reader(lines[1:])), float), {float(c): k for k, c in enumerate(report["classes"])}
    y, predicted = (
        np.array([index.get(c, len(index)) for c in side]) for side in (np.load(task / "test_labels.npy"), table[:, 0])
    )
    return Result(
        Answers(y, predicted, table[:, 2:]), report, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20
    )


if __name__ == "__main__":
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", type=Path)
    parser.add_argument("models", nargs="+")
    args = parser.parse_args(sys.argv[1:split])
    print("| Recipe | Score, % | Seconds | Processor seconds | Peak GiB |\n| --- | --- | --- | --- | --- |")
    for name in args.models:
        print(f"| `{name}` {measure(args.task, name, sys.argv[split + 1 :])}", flush=True)
