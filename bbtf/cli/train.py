"""Train a classifier, and save it as a run folder."""

import argparse
import importlib.util
import json
import logging
import math
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bbtf.cli import options
from bbtf.cli.quiet import start_tensorflow
from bbtf.clock import Clock
from bbtf.errors import InputError

if TYPE_CHECKING:
    from bbtf.runs.job import Job

SAVING_SECONDS = 2.5

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data_options(parser)
    add = parser.add_argument
    add("--out", type=Path, metavar="RUN", help="the folder to write")
    add("--plan", action="store_true", help="print what would be fitted, as JSON, and stop")
    add("--overwrite", action="store_true", help="replace the run that is there, once the new one is whole")
    add("--resume", action="store_true", help="go on from where the same command was stopped")
    add("--model", metavar="NAME", help="see `bbtf zoo`; default: auto")
    add("--config", type=Path, metavar="FILE", help="a TOML or JSON file of these choices, such as a run's config.json")
    add("--estimate", action="store_true", default=None, help="score any recipe on held-out folds, as auto always does")
    add("--pretrained", metavar="auto|none|NAME|FOLDER", help="the encoder for text columns and images; default: auto")
    add("--time-limit", type=float, metavar="SECONDS", help="for the whole command; auto uses what it can of it")
    strategies = ["auto", "one", "mirrored", "multi-worker"]
    add("--strategy", choices=strategies, default="auto", help="auto takes every GPU; multi-worker reads TF_CONFIG")
    add("--tensorboard", type=Path, metavar="DIR", help="write the networks' curves there")
    options.add_job_options(parser)


def run(args: argparse.Namespace) -> None:
    clock = Clock()
    if args.plan:
        return print(json.dumps(planned(args, clock), indent=1))
    if not args.out:
        raise InputError("the argument --out is required: the folder to write the run to")
    if args.tensorboard and not importlib.util.find_spec("tensorboard"):
        raise InputError("--tensorboard needs the package tensorboard: install bbtf with the extra of that name")
    if args.tensorboard and args.tensorboard.resolve().is_relative_to(args.out.resolve()):
        raise InputError("--tensorboard must be outside --out, which appears only when the run is whole")
    with ExitStack() as stack:
        if args.strategy == "multi-worker":
            start_tensorflow()
            from bbtf.training import workers
            from bbtf.training.strategy import make_strategy

            strategy = make_strategy(args.strategy)
            if not workers.is_chief(strategy):
                return workers.follow(strategy)
            stack.enter_context(workers.leading(strategy))
        report = train(args, clock)
    print(*report["verdict"], f"The run is in {args.out}, and its report in {args.out / 'report.html'}", sep="\n")


def read_job(args: argparse.Namespace) -> tuple["Job", dict[str, Any] | None]:
    """The job, and the config file that it came from."""
    from bbtf.runs.job import Job, read_config

    stored = args.config and read_config(args.config)
    choices = options.job_choices(args) | {"estimate": args.estimate, "time_limit": args.time_limit}
    choices["pretrained"] = args.pretrained
    return Job.resolve(args.model, options.settings(args), stored, **choices), stored


def planned(args: argparse.Namespace, clock: Clock) -> dict[str, Any]:
    data = options.read_data(args)
    start_tensorflow()
    from bbtf.auto import Training
    from bbtf.training import Resources

    job = read_job(args)[0]
    training = Training(job.recipe, data, job.context(data, Resources(), clock, SAVING_SECONDS), job.estimate)
    seconds = training.seconds if training.seconds < math.inf else None
    found = {"facts": vars(training.facts) | training.found, "seconds": seconds}
    return found | training.plan.to_json() | {"policy": job.to_json()["policy"]}


def train(args: argparse.Namespace, clock: Clock) -> dict[str, Any]:
    """Returns the report. A time limit runs from the start of `clock`."""
    from bbtf.runs import folder, resume

    finished = args.resume and not args.overwrite and (args.out / "config.json").exists()
    with ExitStack() as stack:
        staging = None if finished else stack.enter_context(folder.staged(args.out, args.overwrite))
        data = options.read_data(args)
        start_tensorflow()
        import tensorflow as tf

        from bbtf.runs.run import Run, describe
        from bbtf.training import Resources
        from bbtf.training.checkpoints import Checkpoints
        from bbtf.training.strategy import make_strategy

        job, stored = read_job(args)
        config = describe(job, data)
        if stored and stored.get("data_digest", config["data_digest"]) != config["data_digest"]:
            logger.info("%s was for other data. A config doesn't hold the options for reading files.", args.config)
            job = replace(job, counts=None)
        if stored and stored.get("counts") and job.counts is None:
            logger.info("The config's counts were for another job, so the clock decides them again.")
        if staging is None:
            resume.require_same(folder.read_config(args.out), config, args.out)
            folder.tidy(args.out)
            return folder.read_report(args.out)
        resume.open_checkpoints(folder.checkpoints_beside(staging), config, args.resume)
        resources = Resources(
            strategy=make_strategy(args.strategy),
            checkpoints=Checkpoints(folder.checkpoints_beside(staging)),
            writer=args.tensorboard and tf.summary.create_file_writer(str(args.tensorboard)),
        )
        trained = Run.train(job, data, job.context(data, resources, clock, SAVING_SECONDS), config)
        trained.write(staging)
        if resources.writer:
            resources.writer.close()
        return trained.report
