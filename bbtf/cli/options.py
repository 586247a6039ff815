"""Options that several commands share."""

import argparse
import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bbtf.errors import InputError

if TYPE_CHECKING:
    from bbtf.data import File, TrainingData


def pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} has no '='")
    return key.strip(), value.strip()


def setting(text: str) -> Any:
    """JSON in any letter case, or else the text itself. `512,256` is a list."""
    for spelling in (text, text.lower(), f"[{text.strip('(),')}]"):
        with suppress(ValueError):
            return json.loads(spelling)
    return text


def add_data_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("labeled", nargs="*", type=Path, metavar="LABELED", help="files of labeled rows")
    add = parser.add_argument_group("data").add_argument
    add("--unlabeled", action="append", default=[], type=Path, metavar="FILE", help="a file of the pool; repeatable")
    add("--dataset", metavar="TFDS_NAME", help="a TensorFlow Datasets classification set, in place of files")
    add("--data-dir", type=Path, metavar="DIR", help="where TFDS keeps its builds")
    add("--label", metavar="COLUMN|first|last", help="default: the column called label, class, target or y")
    add("--id", metavar="COLUMN", help="carried through to predictions, and not a feature")
    add("--group", metavar="COLUMN", help="rows of one group stay in one fold")
    add("--time", metavar="COLUMN", help="order the folds by this column, for data that drifts")
    add("--ignore", action="append", default=[], metavar="COLUMN", help="not a feature; repeatable")
    add(
        "--kind",
        action="append",
        default=[],
        type=pair,
        metavar="COLUMN=KIND",
        help="number, boolean, category, date or text",
    )
    add("--date-order", choices=["day-first", "month-first"], help="for dates such as 01/02/2024")
    add("--unlabeled-value", metavar="VALUE|none", help="the label that marks an unlabeled row")
    add_file_options(parser)


def add_file_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--sheet", metavar="NAME", help="of a workbook; default: the first with the right columns")
    parser.add_argument("--encoding", metavar="NAME", help="of text files, such as cp1252 or utf-16; default: utf-8")


def file(path: Path, args: argparse.Namespace) -> "File":
    from bbtf.data import File

    return File(path, args.sheet, args.encoding)


def add_job_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("training").add_argument
    add("--set", action="append", default=[], type=pair, metavar="KEY=VALUE", help="see `bbtf zoo NAME`; repeatable")
    add("--metric", choices=["accuracy", "balanced_accuracy", "mcc", "auc", "map"], help="default: accuracy")
    add("--positive", metavar="LABEL", help="the class that the metric map ranks first")
    add("--seed", type=int, metavar="N", help="default: 0")


def job_choices(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ("metric", "positive", "seed")}


def settings(args: argparse.Namespace) -> dict[str, Any]:
    return {key: setting(value) for key, value in args.set}


def read_data(args: argparse.Namespace) -> "TrainingData":
    if bool(args.labeled) == bool(args.dataset) or (args.dataset and args.unlabeled):
        raise InputError("give either files (LABELED, and any --unlabeled) or --dataset")
    columns = {name: getattr(args, name) for name in ("label", "id", "group", "time", "date_order", "unlabeled_value")}
    if args.dataset:
        if any(columns.values()) or args.ignore or args.kind:
            raise InputError("the options that name columns are for files, and don't go with --dataset")
        from bbtf.cli.quiet import start_tensorflow

        start_tensorflow()
        from bbtf.datasets import load_dataset

        return load_dataset(args.dataset, args.data_dir)
    from bbtf.data import ReadOptions, read_training

    labeled, pool = ([file(path, args) for path in paths] for paths in (args.labeled, args.unlabeled))
    return read_training(labeled, pool, ReadOptions(**columns, ignore=tuple(args.ignore), kinds=dict(args.kind)))
