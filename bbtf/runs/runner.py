"""Feeds rows to a run's graph, a batch at a time."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import tensorflow as tf

from bbtf.data import Schema
from bbtf.errors import InputError
from bbtf.gpus import configure_gpus
from bbtf.runs.folder import read_config
from bbtf.serving.models.saved_model import SavedModel, op_error
from bbtf.serving.predictor import Predictor
from bbtf.serving.protocol.tensors import Tensors


class Runner(Predictor):
    """A run's predictions in this process.

    Args:
        config: What the run's config.json holds.
        call: Takes the name of a signature and its inputs, and gives its outputs.
    """

    def __init__(self, config: dict[str, Any], call: Callable[[str, Tensors], dict[str, Any]]) -> None:
        configure_gpus()
        self.schema, self.classes, self._call = Schema.from_json(config["schema"]), tuple(config["classes"]), call

    @classmethod
    def open(cls, run: Path) -> Self:
        """Runs the SavedModel, which needs none of the code that made it."""
        config = read_config(run)
        try:
            model = SavedModel(str(run / "saved_model"))
        except InputError as error:
            raise InputError(f"{run / 'saved_model'} is damaged: {error}") from error

        def call(name: str, inputs: Tensors) -> Tensors:
            signature = model.signatures.get(name)
            return model.run(signature, tuple(signature.fetches), inputs) if signature else {}

        return cls(config, call)

    def _run(self, signature: str, inputs: Tensors, names: Sequence[str]) -> Tensors:
        try:
            outputs = self._call(signature, inputs)
        except tf.errors.InvalidArgumentError as error:
            raise op_error(error) from None
        if missing := [name for name in names if name not in outputs]:
            raise InputError(f"this run has no output {missing[-1]!r}: train it again with this release of bbtf")
        return {name: outputs[name] for name in names}
