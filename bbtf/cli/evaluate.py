"""Score a run on labeled rows that it wasn't trained on."""

import argparse
import json
import math
from pathlib import Path

from bbtf.cli import options
from bbtf.cli.opening import open_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN")
    parser.add_argument("labeled", type=Path, metavar="LABELED")
    parser.add_argument("--json", action="store_true", help="print one object, with a fraction for each metric")
    options.add_file_options(parser)


def run(args: argparse.Namespace) -> None:
    model = open_run(args.run, args.labeled)
    import numpy as np

    from bbtf.data import UNLABELED, read_with_labels
    from bbtf.evaluation.metrics import METRICS, Answers, Metric, positive_class
    from bbtf.runs.folder import read_config

    source, parts, groups = options.file(args.labeled, args), [], []
    for chunk, y in read_with_labels(source, model.schema, model.classes, required=True):
        if len(rows := chunk[y != UNLABELED]):
            parts.append((y[y != UNLABELED], *model.answer(rows)))
            groups += [] if rows.groups is None else [rows.groups]
    y, chosen, probabilities = map(np.concatenate, zip(*parts, strict=True))
    answers = Answers(y, chosen, probabilities, np.concatenate(groups) if groups else None)
    positive = positive_class(model.classes, read_config(args.run)["positive"])
    scores = {name: Metric(name, positive)(answers) for name in METRICS}
    scores = {name: score for name, score in scores.items() if not math.isnan(score)}
    if args.json:
        print(json.dumps(scores | {"rows": len(y)}))
    else:
        lines = [f"{name:<18} {score:.4f}" for name, score in scores.items()]
        print(*lines, f"{'rows':<18} {len(y)}", sep="\n")
