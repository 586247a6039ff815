"""Score recipes and grids of settings on the same folds. Run again, it goes on where it stopped."""

import argparse
import csv
import json
import logging
from pathlib import Path
from typing import Any

from bbtf.cli import options
from bbtf.cli.output import replacing
from bbtf.cli.quiet import start_tensorflow
from bbtf.errors import InputError

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data_options(parser)
    add = parser.add_argument
    add("--models", required=True, metavar="A,B", help="recipes' names, or config files")
    add("--sweep", action="append", default=[], type=options.pair, metavar="KEY=V1,V2", help="repeat it for a grid")
    add("--folds", type=int, default=5, metavar="N")
    add("--labels", type=counts, default=[], metavar="N1,N2", help="also fit on this many labels, and draw the scores")
    add("--check-fit", action="store_true", help="check that each network can reach zero loss on a few rows")
    add("--out", required=True, type=Path, metavar="DIR", help="for leaderboard.csv, leaderboard.html and entries.json")
    options.add_job_options(parser)


def counts(text: str) -> list[int]:
    found = sorted({int(part) for part in text.split(",")})
    if found[0] < 2:
        raise ValueError(text)
    return found


def swept(text: str) -> list[Any]:
    """`[64],[64,64]` is two lists."""
    values = options.setting(f"[{text}]")
    return values if isinstance(values, list) else [options.setting(part.strip()) for part in text.split(",")]


def run(args: argparse.Namespace) -> None:
    store = args.out / "entries.json"
    if args.folds < 2 or "folds" in dict(args.set + args.sweep):
        raise InputError("all entries share their folds: set their number, 2 or more, with --folds")
    if not store.exists() and any(args.out.glob("leaderboard.*")):
        raise InputError(f"{args.out} has a leaderboard that bbtf didn't write: choose another folder")
    data = options.read_data(args)
    start_tensorflow()
    from bbtf.auto import Training
    from bbtf.clock import Clock
    from bbtf.data import digest
    from bbtf.runs import compare
    from bbtf.runs.job import Job, read_config
    from bbtf.runs.resume import require_same
    from bbtf.training import Resources
    from bbtf.training.packing import fingerprint
    from bbtf.training.strategy import make_strategy

    def recipe(name: str) -> Any:
        is_file = name.lower().endswith((".toml", ".json"))
        return (Job.resolve(config=read_config(Path(name))) if is_file else Job.resolve(name)).recipe

    recipes = {name.strip(): recipe(name.strip()) for name in args.models.split(",")}
    entries = compare.grid(recipes, options.settings(args), {key: swept(text) for key, text in args.sweep})
    job = Job.resolve(**options.job_choices(args))
    terms = {
        "data_digest": digest(data),
        "metric": job.metric,
        "positive": job.positive,
        "seed": job.seed,
        "folds": args.folds,
    }
    stored = read_entries(store) or {"format_version": 1, "terms": terms, "entries": {}}
    require_same(stored["terms"], terms, args.out)

    context = job.context(data, Resources(make_strategy("auto")), Clock())
    # Any plain recipe's estimate has the folds that all entries share.
    training = Training(Job.resolve("majority", {"folds": args.folds}).recipe, data, context, estimate=True)
    splits = training.splits()
    for name, chosen in entries.items():
        recipe_key = fingerprint(json.dumps(chosen.to_json()))
        kept = {key: e for key, e in stored["entries"].items() if e["name"] != name or e["recipe"] == recipe_key}
        stored["entries"] = kept  # a name stands for one recipe: the latest
        for labels in [None, *(count for count in args.labels if count < max(len(train) for train, _ in splits.folds))]:
            key = f"{name}, {labels or 'all'} labels"
            if key not in stored["entries"]:
                logger.info("%s%s", name, f", {labels} labels" if labels else "")
                found = compare.measure(chosen, training, splits, labels)
                stored["entries"][key] = {"name": name, "recipe": recipe_key, "ranked": labels is None, **found}
            if args.check_fit and labels is None and "few_rows_loss" not in stored["entries"][key]:
                stored["entries"][key]["few_rows_loss"] = compare.few_rows_loss(chosen, splits.whole, context)
            with replacing(store) as file:
                json.dump(stored, file)
            table = write_leaderboard(stored, args.out)
    print(table)


def read_entries(path: Path) -> dict[str, Any] | None:
    if not path.exists():
        return None
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] == 1 and {"terms", "entries"} <= stored.keys():
            return dict(stored)
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError(f"{path} wasn't written by this version of bbtf compare: choose another folder")


def write_leaderboard(stored: dict[str, Any], folder: Path) -> str:
    """Returns it as a table for the terminal."""
    from bbtf.data.cells.formulas import formula_safe
    from bbtf.report import leaderboard

    entries, metric = list(stored["entries"].values()), stored["terms"]["metric"]
    with replacing(folder / "leaderboard.csv") as file:
        rows = [{**row, "model": formula_safe(row["model"])} for row in leaderboard.rows(entries)]
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    with replacing(folder / "leaderboard.html") as file:
        file.write(leaderboard.page(entries, metric))
    return leaderboard.table(entries, metric)
