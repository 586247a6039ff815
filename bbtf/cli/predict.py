"""Write a label and probabilities for each row of a file."""

import argparse
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from bbtf.cli import options
from bbtf.cli.opening import open_run
from bbtf.cli.output import destination


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run folder, or a server as grpc://HOST:PORT/NAME (TLS: grpcs://)")
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--out", type=Path, metavar="CSV", help="default: standard output")
    parser.add_argument("--format", choices=["csv", "kaggle"], default="csv", help="kaggle is the 2013 submission")
    options.add_file_options(parser)


def run(args: argparse.Namespace) -> None:
    import bbtf
    from bbtf.data import read_rows, write_predictions

    source, served = options.file(args.file, args), "://" in args.run
    with (
        bbtf.serving.Client.from_url(args.run) if served else nullcontext(open_run(Path(args.run), args.file)) as model,
        destination(args.out, args.file) as stream,
    ):
        batches: Any = ((rows, *model.answer(rows)) for rows in read_rows(source, model.schema))
        write_predictions(stream, batches, model.schema, model.classes, args.format)
