"""Tests Nandi's guess that self-training got worse because pseudo-labels had full weight and no ramp.

    python benchmarks/self_training.py TASK_FOLDER

Starts from configs/nandi-self-training.toml with a smaller network, and changes one thing at a time. Prints the test
accuracy after each round, as a mean over the seeds. Round 0 has seen the labeled rows alone.
"""

import argparse
from pathlib import Path

import numpy as np
from steps import prepare

from bbtf.runs.job import Job, read_config
from bbtf.training import Context, apply

CONFIG = Path(__file__).parents[1] / "configs/nandi-self-training.toml"
SMALLER = {"hidden": (256,), "steps": 600, "batch": 64, "learning_rate": 0.005}
CHANGES = {
    "Nandi's: equal weight, no ramp": {},
    "A ramp over the rounds": {"ramp_end": 1},
    "A ramp, to a pool weight of 0.3": {"ramp_end": 1, "equal_rows": False, "alpha": 0.3},
    "Equal weight, no ramp, input noise": {"noise": 1},
}


def accuracies(task: Path, seed: int) -> list[list[float]]:
    """In percent, by change and round."""
    recipe, context = Job.resolve(settings=SMALLER, config=read_config(CONFIG)).recipe, Context(seed)
    data, test, truth = prepare(task, recipe, context)
    steps = (recipe.with_settings(change).classifier for change in CHANGES.values())
    return [[100 * np.mean(apply(n, test).argmax(1) == truth) for n in step.networks(data, context)] for step in steps]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args = parser.parse_args()
    results = np.array([accuracies(args.task, seed) for seed in args.seeds])
    rounds = results.shape[2]
    print(
        f"| Round | {' | '.join(map(str, range(rounds)))} | Last less first, by seed |\n"
        + "| --- " * (rounds + 2)
        + "|"
    )
    for name, runs in zip(CHANGES, results.swapaxes(0, 1), strict=True):
        gains = ", ".join(f"{gain:+.1f}" for gain in runs[:, -1] - runs[:, 0])
        print(f"| {name} | {' | '.join(f'{value:.1f}' for value in runs.mean(0))} | {gains} |")
