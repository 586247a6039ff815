"""Check a run's model and publish it as the next version for a server."""

import argparse
import sys
from pathlib import Path

from bbtf.cli.quiet import start_tensorflow
from bbtf.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a folder written by `bbtf train`")
    parser.add_argument("base_path", type=Path, metavar="BASE_PATH", help="the folder of numbered versions")


def run(args: argparse.Namespace) -> None:
    if not args.run.is_dir():  # Before the seconds that TensorFlow takes to start.
        raise InputError(f"{args.run}: no such run folder")
    start_tensorflow()
    from bbtf.runs.export import example_commands, export

    print(version := export(args.run, args.base_path), flush=True)
    print("To try it:", *example_commands(version), sep="\n  ", file=sys.stderr)
