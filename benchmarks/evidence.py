"""Checks what `auto` says of itself against test rows.

    python benchmarks/evidence.py estimates TASK_FOLDER...    the score, the estimate and the calibration
    python benchmarks/evidence.py controls TASK_FOLDER OTHER  shuffled labels; a pool of noise, and OTHER's pool
    python benchmarks/evidence.py suggest TASK_FOLDER...      200 suggested labels against 200 random ones

A task with a class of over 90% of the labels is trained for the MCC and scored by it.
"""

import sys
from pathlib import Path

import numpy as np
from score import measure

from bbtf.evaluation.diagnostics import reliability
from bbtf.evaluation.metrics import Answers, Metric

FIRST, ADDED, SECONDS = 200, 200, 12


def labeled(task: Path) -> tuple[np.ndarray, np.ndarray]:
    with np.load(task / "labeled.npz") as file:
        return file["x"], file["y"]


def metric_of(task: Path) -> str:
    y = labeled(task)[1]
    return "mcc" if np.unique(y, return_counts=True)[1].max() > 0.9 * len(y) else "accuracy"


def shown(interval: dict | None) -> str:
    return (
        "{:.1f} ({:.1f} to {:.1f})".format(*(100 * interval[key] for key in ("value", "low", "high")))
        if interval
        else ""
    )


def estimates(*tasks: Path) -> None:
    print("| Task | Test | Estimate | For averaging | Inside | Without the pool | Calibration error | Seconds | GiB |")
    for task in tasks:
        run = measure(task, "auto", ["--metric", metric_of(task)])
        estimate, supervised = run.report["estimate"], run.report["supervised"]
        print(
            f"| {task.name} | {run.score:.2f} | {shown(estimate)} | {100 * run.report['averaging_gain']:.1f} "
            f"| {estimate['low'] <= run.score / 100 <= estimate['high']} | {100 * supervised['value']:.1f} "
            f"| {reliability(run.answers)['error']:.3f} | {run.seconds:.0f} | {run.gib:.1f} |",
            flush=True,
        )


def scored(model: object, metric: str, x: np.ndarray, y: np.ndarray) -> float:
    truth, predicted = (np.searchsorted(np.union1d(y, model.classes_), side) for side in (y, model.predict(x)))
    return 100 * Metric(metric)(Answers(truth, predicted, np.zeros((len(y), predicted.max() + 1))))


def controls(task: Path, other: Path) -> None:
    import bbtf

    (x, y), pool, rng = labeled(task), np.load(task / "unlabeled.npy", mmap_mode="r"), np.random.default_rng(0)
    foreign = np.resize(np.load(other / "unlabeled.npy", mmap_mode="r")[: len(pool)], pool.shape)
    cases = {
        "no pool": (y, None),
        "a pool of noise": (y, x.mean(0) + x.std(0) * rng.standard_normal(pool.shape, np.float32)),
        "an unrelated pool": (y, x.mean(0) + x.std(0) * (foreign - foreign.mean(0)) / (foreign.std(0) + 1e-9)),
        "shuffled labels": (rng.permutation(y), pool),
    }
    print("| Case | Test | Estimate | Chance | Gain | Fell back |")
    for name, (labels, rows) in cases.items():
        model = bbtf.Classifier(metric=metric_of(task)).fit(x, labels, unlabeled=rows)
        report = model.report_
        score = scored(model, model.metric, np.load(task / "test.npy"), np.load(task / "test_labels.npy"))
        print(
            f"| {name} | {score:.1f} | {shown(report['estimate'])} | {100 * report['chance']:.1f} "
            f"| {shown(report['unlabeled_gain'])} | {report['fell_back']} |",
            flush=True,
        )


def suggest(*tasks: Path) -> None:
    """The rows whose labels are known, the test rows included, are split in two: to choose from, and to score on."""
    import bbtf
    from bbtf.evaluation.suggest import SHORTLIST, diverse, uncertainty

    print("| Task | 200 labels | 200 more at random | 200 more as suggested | Difference |")
    for task in tasks:
        known = zip(labeled(task), (np.load(task / "test.npy"), np.load(task / "test_labels.npy")), strict=True)
        x, y = map(np.concatenate, known)
        first, offered, held = np.split(np.random.default_rng(0).permutation(len(y)), [FIRST, len(y) // 2])
        model, scores = bbtf.Classifier(metric=metric_of(task), time_limit=SECONDS), []
        choices = [offered[:0], offered[:ADDED]]
        for added in choices:
            rows = np.r_[first, added]
            model.fit(x[rows], y[rows], unlabeled=task / "unlabeled.npy")
            scores.append(scored(model, model.metric, x[held], y[held]))
            if not len(added):
                doubt = uncertainty(
                    model.predict_proba(x[offered]), np.searchsorted(model.classes_, model.predict(x[offered]))
                )
                short = np.argsort(-doubt)[: SHORTLIST * ADDED]
                choices.append(offered[short[diverse(model.transform(x[offered[short]]), doubt[short], ADDED)]])
        print(
            "| {} | {:.1f} | {:.1f} | {:.1f} | {:+.1f} |".format(task.name, *scores, scores[2] - scores[1]), flush=True
        )


if __name__ == "__main__":
    parts = {"estimates": estimates, "controls": controls, "suggest": suggest}
    if len(sys.argv) < 3 or sys.argv[1] not in parts:
        raise SystemExit(__doc__)
    parts[sys.argv[1]](*map(Path, sys.argv[2:]))
