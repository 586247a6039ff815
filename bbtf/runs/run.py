"""A fitted model with what is known about it: training one, saving it and loading it."""

import json
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tensorflow as tf
import tf_keras

import bbtf
from bbtf.auto import Training
from bbtf.data import Schema, TrainingData, digest
from bbtf.errors import InputError
from bbtf.gpus import configure_gpus
from bbtf.report.page import run_page
from bbtf.report.verdict import verdict
from bbtf.runs.folder import FORMAT_VERSION, read_config, read_report
from bbtf.runs.job import Job
from bbtf.runs.runner import Runner
from bbtf.runs.signatures import Signatures
from bbtf.training import Context
from bbtf.training.budget import counts_in
from bbtf.training.packing import to_json


def describe(job: Job, data: TrainingData) -> dict[str, Any]:
    """What config.json holds."""
    return {
        "format_version": FORMAT_VERSION,
        **replace(job, recipe=job.recipe.pinned(data.schema)).to_json(),
        "data_digest": digest(data),
        "classes": list(data.classes),
        "schema": data.schema.to_json(),
        "versions": {"bbtf": bbtf.__version__} | {name: version(name) for name in ("tensorflow", "tf-keras", "numpy")},
    }


@dataclass
class Run:
    """A `model`, its `config`, the `summary` of its report, and a function that gives the report's slower `figures`."""

    model: tf_keras.Model
    config: dict[str, Any]
    summary: dict[str, Any]
    figures: Callable[[], dict[str, Any]] = dict

    @classmethod
    def train(cls, job: Job, data: TrainingData, context: Context, config: dict[str, Any] | None = None) -> "Run":
        """`config` is `describe(job, data)`, if the caller already has it."""
        start = context.clock.elapsed()
        model, found, figures = Training(job.recipe, data, context, job.estimate).fit()
        report = {"model": job.model, "metric": job.metric, "classes": list(data.classes), **found}
        report |= {"labeled_rows": len(data.y), "unlabeled_rows": len(data.pool)}
        report |= {"seconds": round(context.clock.elapsed() - start, 1), "steps": dict(sorted(context.notes.items()))}
        report = json.loads(to_json(report))
        counts = {"counts": counts_in(report["steps"])} if job.time_limit else {}
        return cls(model, (config or describe(job, data)) | counts, {"verdict": verdict(report), **report}, figures)

    @cached_property
    def report(self) -> dict[str, Any]:
        """What report.json holds."""
        report, self.figures = self.summary | json.loads(to_json(self.figures())), dict
        return report

    @classmethod
    def load(cls, folder: Path) -> "Run":
        config = read_config(folder)
        configure_gpus()
        try:
            model = tf_keras.models.load_model(folder / "model.keras", compile=False, safe_mode=True)
        except (OSError, TypeError, ValueError, zipfile.BadZipFile) as error:
            advice = "If the run has a layer of your own, register it with Keras and import it first"
            raise InputError(f"{folder / 'model.keras'} can't be loaded. {advice}: {str(error)[:300]}") from error
        return cls(model, config, read_report(folder))

    @cached_property
    def signatures(self) -> Signatures:
        return Signatures(self.model, Schema.from_json(self.config["schema"]), tuple(self.config["classes"]))

    @cached_property
    def runner(self) -> Runner:
        return Runner(self.config, self.signatures.call)

    def write(self, folder: Path) -> None:
        """Fills an empty folder: see `folder.staged`."""
        try:
            self.model.save(str(folder / "model.keras"))
            self.signatures.export(folder / "saved_model")
        except tf.errors.OpError as error:  # how TensorFlow reports a full disk
            raise OSError(f"can't write the model: {error.message}") from error
        for name, content in (("config.json", self.config), ("report.json", self.report)):
            (folder / name).write_text(_lines(content))
        (folder / "report.html").write_text(run_page(self.report), "utf-8")

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self.model, "config": self.config, "summary": self.report}


def _lines(content: dict[str, Any]) -> str:
    """JSON with a line for each top-level key."""
    return "{\n" + ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items()) + "\n}\n"
