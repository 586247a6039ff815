"""The `bbtf` command. Each sub-command is a module with `add_arguments(parser)` and `run(args)`.

Those modules import the rest of bbtf inside `run`, so that `--help` answers at once.
"""

import argparse
import atexit
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence

import bbtf

COMMANDS = ("demo", "train", "predict", "evaluate", "embed", "suggest", "compare", "export", "serve", "zoo")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("bbtf", description="Classifiers from a few labeled rows and many unlabeled ones.")
    parser.add_argument("--version", action="version", version=f"bbtf {bbtf.__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"bbtf.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(command=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A label may have letters that the locale lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    notes = logging.getLogger("bbtf")
    notes.handlers, notes.propagate = [logging.StreamHandler()], False
    notes.setLevel(logging.INFO)
    # NumPy, SciPy and TensorFlow each have their own threads, and OpenBLAS's would spin while the others work.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    try:
        args.command(args)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141  # What a shell reports for SIGPIPE, a signal that Windows lacks.
    except (bbtf.InputError, OSError) as error:
        print(f"bbtf: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("bbtf: interrupted", file=sys.stderr)
        return 130  # Likewise for SIGINT.
    return 0


def program() -> None:
    """`main` as a whole process. It ends after the other exit handlers, without tearing down TensorFlow's modules."""
    status = 1

    def leave() -> None:
        sys.stdout.flush()
        os._exit(status)

    atexit.register(leave)
    try:
        status = main()
    except SystemExit as stop:  # How argparse ends.
        status = int(stop.code or 0)
    sys.exit(status)
