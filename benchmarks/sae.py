"""The supervised autoencoder beside its twin without a decoder, on a task's first 2,000 labeled rows.

    python benchmarks/make_task.py mnist tasks/mnist
    python benchmarks/sae.py tasks/mnist --plot docs/images/sae.png

The loss is the cross-entropy alone. Under plain SGD a class weight of 0.1 also slows learning tenfold, so there are
two twins: one with the class weight 1, and one that keeps 0.1.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from steps import prepare

from bbtf.models.sae import Sae
from bbtf.runs.job import Job, read_config
from bbtf.training import Context, Method, Problem, apply

ROWS, LOOKS = 2000, 25
SETTINGS = {
    "Sobh's settings": read_config(Path(__file__).parents[1] / "configs/sae.toml"),
    "bbtf's defaults, with the pool": {"model": "sae"},
}
NETWORKS = {
    "sae": {},
    "no decoder": {"reconstruction_weight": 0, "class_weight": 1},
    "no decoder, class weight 0.1": {"reconstruction_weight": 0},
}


def curve(step: Sae, data: Problem, test: np.ndarray, truth: np.ndarray, context: Context) -> np.ndarray:
    """At each look: the epoch, the training loss, the test loss and the test accuracy."""
    looks = []

    def watch(network: Method, done: int) -> None:
        seen, unseen = apply(network, data.x), apply(network, test)
        losses = [-np.log(p[np.arange(len(y)), y] + 1e-30).mean() for p, y in ((seen, data.y), (unseen, truth))]
        looks.append([done * step.batch / len(data.y), *losses, 100 * np.mean(unseen.argmax(1) == truth)])

    step.trained(data, context, watch=watch, every=step.steps // LOOKS)
    return np.array(looks)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", type=Path)
    parser.add_argument("--plot", type=Path, default=Path("sae.png"))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    figure, context = Figure(figsize=(10, 4), layout="constrained"), Context(args.seed)
    print("| Settings | Network | Last test loss | Least test loss | Last accuracy, % |\n" + "| --- " * 5 + "|")
    for axes, (title, config) in zip(figure.subplots(1, 2), SETTINGS.items(), strict=True):
        recipe = Job.resolve(config=config).recipe
        rows = prepare(args.task, recipe, context, ROWS)
        for index, (name, change) in enumerate(NETWORKS.items()):
            epoch, seen, unseen, accuracy = curve(recipe.with_settings(change).classifier, *rows, context).T
            print(f"| {title} | {name} | {unseen[-1]:.3f} | {unseen.min():.3f} | {accuracy[-1]:.1f} |", flush=True)
            axes.plot(epoch, seen, f"C{index}-", linewidth=0.8)
            axes.plot(epoch, unseen, f"C{index}--", label=name)
        axes.set(title=title, xlabel="epoch", ylabel="cross-entropy: training solid, test dashed", ylim=(0, 1))
        axes.legend()
    figure.savefig(args.plot, dpi=100)
