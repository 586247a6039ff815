"""Pick the rows to label next: those that the model is unsure of, and unlike each other."""

import argparse
from pathlib import Path

from bbtf.cli import options
from bbtf.cli.opening import open_run
from bbtf.cli.output import destination
from bbtf.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN")
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="unlabeled rows; rows that have a label are passed over"
    )
    parser.add_argument("-n", type=int, default=100, metavar="ROWS", help="default: 100")
    parser.add_argument("--out", type=Path, metavar="CSV", help="default: standard output")
    options.add_file_options(parser)


def run(args: argparse.Namespace) -> None:
    if args.n < 1:
        raise InputError("-n must be 1 or more")
    model = open_run(args.run, args.file)
    import numpy as np

    from bbtf.data import UNLABELED, File, read_with_labels, write_for_labeling
    from bbtf.evaluation.suggest import SHORTLIST, diverse, uncertainty

    if args.out and args.out.is_file() and args.out.stat().st_size:
        found = read_with_labels(File(args.out, encoding=args.encoding), model.schema, model.classes)
        if any(np.any(y != UNLABELED) for _, y in found):
            raise InputError(f"{args.out} holds labels, which would be lost: choose another --out")
    source = options.file(args.file, args)
    start, room = 0, SHORTLIST * args.n
    parts: list[tuple[np.ndarray, ...]] = []
    for rows, y in read_with_labels(source, model.schema, model.classes):
        chosen, probabilities = model.answer(rows)
        doubt = uncertainty(probabilities, chosen)
        open_rows = np.flatnonzero(y == UNLABELED)
        best = np.sort(open_rows[np.argsort(-doubt[open_rows], kind="stable")[:room]])
        parts.append((start + best, doubt[best], model.embed(rows[best])))
        places, doubt, embedding = (np.concatenate(column) for column in zip(*parts, strict=True))
        kept = np.argsort(-doubt, kind="stable")[:room]
        parts, start = [(places[kept], doubt[kept], embedding[kept])], start + len(rows)
    places, doubt, embedding = parts[0]
    if not len(places):
        raise InputError(f"every row of {args.file} has a label already")
    # In the encoding of the source, since `train` takes one for all its files.
    with destination(args.out, args.file, args.encoding or "utf-8") as stream:
        write_for_labeling(stream, source, model.schema, places[diverse(embedding, doubt, args.n)])
