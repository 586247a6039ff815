"""Times the training step, and each command and Python entry point.

python benchmarks/speed.py step                  the compiled step, beside the processor's matrix products
python benchmarks/speed.py uses RUN TASK_FOLDER  a run of that task, on 10 rows and on the whole pool
python benchmarks/speed.py fits                  training and comparing, on a small and a large generated table
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from score import BBTF

call = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The least of the repeats."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def step() -> None:
    """As `auto` runs it: a network on each core. Only the matrix products count as work."""
    import tensorflow as tf

    from bbtf.models import Taught
    from bbtf.models.taught import TaughtNetwork
    from bbtf.training import Context, train

    rng, width, classes, settings, context = np.random.default_rng(0), 128, 10, Taught(steps=2000), Context()
    square = rng.standard_normal((2000, 2000), np.float32)
    peak = 2 * 2000**3 / min(seconds(lambda rows=rows: rows @ rows, 10) for rows in (square, tf.constant(square)))
    x, pool = rng.standard_normal((1000, width), np.float32), rng.random((50_000, width + classes), np.float32)

    def build() -> TaughtNetwork:
        options = settings.model_dump(include={"noise", "push", "entropy", "ramp"})
        return TaughtNetwork(settings.body(0, normalize=True), classes, width=width, count=settings.warps, **options)

    def one(_: int) -> None:
        train(build, settings, context, x=x, y=np.arange(1000) % classes, pool=pool, kind=build)

    each = seconds(lambda: context.map(one, range(context.threads)), 2) / settings.steps
    sizes = (width, *settings.hidden, classes)
    forward, first, rows = np.dot(sizes[:-1], sizes[1:]), width * sizes[1], settings.batch + settings.pool_batch
    # Pool rows take a clean pass, and one forth and back for the adversarial move. All rows are warped and trained on.
    rate = 2 * (3 * settings.pool_batch * forward + rows * (3 * forward - first + width**2)) * context.threads / each
    print(f"{1000 * each:.2f} ms a step on each of {context.threads} cores: {rate / 1e9:.0f} GFLOP/s")
    print(f"The faster of NumPy and TensorFlow on two 2,000 × 2,000 matrices: {peak / 1e9:.0f} GFLOP/s")
    print(f"The step reaches {rate / peak:.0%}.")


def fits() -> None:
    from sklearn.datasets import make_classification
    from sklearn.ensemble import HistGradientBoostingClassifier

    import bbtf

    print("| Labels, pool | Job | Seconds | Accuracy on 5,000 other rows, % |")
    for labels, pool in ((60, 600), (100_000, 200_000)):
        x, y = make_classification(labels + pool + 5000, 40, n_informative=12, n_classes=4, random_state=0)
        with tempfile.TemporaryDirectory() as name:
            np.savez(f"{name}/labeled.npz", x=x[:labels], y=y[:labels])
            np.save(f"{name}/pool.npy", x[labels:-5000])
            files = [f"{name}/labeled.npz", "--unlabeled", f"{name}/pool.npy", "--out"]
            jobs = {
                "bbtf train": [*BBTF, "train", *files, f"{name}/run"],
                "bbtf compare": [*BBTF, "compare", *files, f"{name}/board", "--models", "logistic,mlp"],
            }
            times = {job: seconds(partial(call, line)) for job, line in jobs.items()}
            models = {"bbtf train": bbtf.load(f"{name}/run")}
        for job, model in (
            ("Classifier(time_limit=15).fit", bbtf.Classifier(time_limit=15)),
            ("HistGradientBoostingClassifier().fit", HistGradientBoostingClassifier(random_state=0)),
        ):
            options = {"unlabeled": x[labels:-5000]} if isinstance(model, bbtf.Classifier) else {}
            models[job], times[job] = model, seconds(partial(model.fit, x[:labels], y[:labels], **options))
        for job, spent in times.items():
            score = f"{100 * models[job].score(x[-5000:], y[-5000:]):.1f}" if job in models else ""
            print(f"| {labels:,}, {pool:,} | `{job}` | {spent:.1f} | {score} |", flush=True)


def uses(run: Path, task: Path) -> None:
    pool = np.load(task / "unlabeled.npy")
    print(f"| Seconds | 10 rows | {len(pool):,} rows |")
    with tempfile.TemporaryDirectory() as name:
        folder, label = Path(name), np.load(task / "test_labels.npy")[0]
        for size, rows in (("few", pool[:10]), ("all", pool)):
            np.save(folder / f"{size}.npy", rows)
            np.savez(folder / f"{size}.npz", x=rows, y=np.full(len(rows), label))
        commands = {
            "predict": ["{}.npy", "--out", "{}.csv"],
            "evaluate": ["{}.npz"],
            "embed": ["{}.npy", "--out", "{}-embedded.npy"],
            "suggest": ["{}.npy", "--out", "{}-next.csv"],
        }
        for command, options in commands.items():
            lines = ([*BBTF, command, run, *(o.format(folder / size) for o in options)] for size in ("few", "all"))
            print("| `bbtf {}` | {:.1f} | {:.1f} |".format(command, *(seconds(partial(call, line)) for line in lines)))
        print(f"| `bbtf export` | {seconds(partial(call, [*BBTF, 'export', run, folder / 'models'])):.1f} | |")

    import bbtf
    from bbtf.data import Rows
    from bbtf.runs.runner import Runner

    print(f"| `bbtf.load`, with its imports | {seconds(lambda: bbtf.load(run)):.1f} | |")
    model, exported = bbtf.load(run), Runner.open(run)
    calls = {
        "`predict`": model.predict,
        "`transform`": model.transform,
        "The SavedModel": lambda x: exported.answer(Rows(x)),
    }
    for name, function in calls.items():
        few, whole = (seconds(partial(function, rows), 3) for rows in (pool[:10], pool))
        print(f"| {name} | {few:.4f} | {whole:.2f} ({len(pool) / whole:,.0f} rows a second) |")


if __name__ == "__main__":
    if sys.argv[1:] == ["step"]:
        step()
    elif sys.argv[1:] == ["fits"]:
        fits()
    elif len(sys.argv) == 4 and sys.argv[1] == "uses":
        uses(*map(Path, sys.argv[2:]))
    else:
        raise SystemExit(__doc__)
