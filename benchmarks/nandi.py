"""Nandi's table of networks on sparse filters, one change at a time, on the same filters.

    python benchmarks/nandi.py TASK_FOLDER

Rows other than the one with his width have 500 units a layer, which takes a fifth of the time.
"""

import sys
from functools import reduce
from pathlib import Path

import numpy as np

from bbtf.data import Rows, read_training
from bbtf.runs.job import Job, read_config
from bbtf.training import Context, Problem, apply

CHANGES = {
    "2 × 1,500 sigmoid units, dropout 0.4, Adam, 200 epochs, batch 128": {"hidden": [1500, 1500]},
    "2 × 500 units": {},
    "2 × 200 units": {"hidden": [200, 200]},
    "1 layer": {"hidden": [500]},
    "3 layers": {"hidden": [500, 500, 500]},
    "ReLU": {"activation": "relu"},
    "Dropout 0.3": {"dropout": 0.3},
    "Dropout 0.5": {"dropout": 0.5},
    "SGD at 0.01": {"optimizer": "sgd", "learning_rate": 0.01, "momentum": 0},
    "100 epochs": {"steps": 800},
    "Batch 256": {"batch": 256, "steps": 800},
}

if __name__ == "__main__":
    task = Path(sys.argv[1])
    data = read_training([task / "labeled.npz"], [task / "unlabeled.npy"])
    recipe, context = (
        Job.resolve(config=read_config(Path(__file__).parents[1] / "configs/nandi-mlp.toml")).recipe,
        Context(),
    )
    features = recipe.fit_features(Problem.of(data, 0), context)

    def through(chain: tuple, rows: object) -> np.ndarray:
        return reduce(lambda x, layer: apply(layer, x), chain, rows)

    test, truth = through(features.chain, Rows(np.load(task / "test.npy"))), np.load(task / "test_labels.npy")

    def accuracy(changes: dict) -> float:
        network = features.fit(recipe.with_settings({"hidden": [500, 500]} | changes).classifier, context)
        return 100 * np.mean(np.array(data.classes, float)[through(network, test).argmax(1)] == truth)

    print("| Network | Accuracy, % |\n| --- | --- |")
    for name, score in zip(CHANGES, context.map(accuracy, CHANGES.values()), strict=True):
        print(f"| {name} | {score:.1f} |")
