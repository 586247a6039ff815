"""Feeds rows to a run's graph, a block at a time."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from bbtf.data import Rows, Schema
from bbtf.errors import InputError
from bbtf.runs.folder import read_config

BLOCK_ROWS = 1024
Function = Callable[[dict[str, np.ndarray]], dict[str, Any]]


class Runner:
    def __init__(self, config: dict[str, Any], predict: Function, embed: Function) -> None:
        self.schema, self.classes = Schema.from_json(config["schema"]), tuple(config["classes"])
        self._predict, self._embed = predict, embed
        self._indices = {label.encode(): index for index, label in enumerate(self.classes)}

    @classmethod
    def open(cls, run: Path) -> "Runner":
        """Runs the SavedModel, which needs none of the code that made it."""
        config, session = read_config(run), tf.compat.v1.Session(graph=tf.Graph())
        try:
            with session.graph.as_default():
                signatures = tf.compat.v1.saved_model.load(session, ["serve"], str(run / "saved_model")).signature_def
        except (OSError, tf.errors.OpError) as error:
            raise InputError(f"{run / 'saved_model'} is damaged: {str(error)[:300]}") from error

        def function(signature: Any) -> Function:
            fetches = {name: tensor.name for name, tensor in signature.outputs.items()}
            return lambda inputs: session.run(fetches, {signature.inputs[name].name: x for name, x in inputs.items()})

        return cls(config, function(signatures["serving_default"]), function(signatures["embed"]))

    def _blocks(self, function: Function, rows: Rows) -> list[dict[str, Any]]:
        def block(start: int) -> dict[str, Any]:
            inputs = rows[start : start + BLOCK_ROWS].inputs()
            if not all(self.schema.shape):
                del inputs["features"]
            return function(inputs)

        starts = range(0, max(len(rows), 1), BLOCK_ROWS)
        if len(starts) == 1 or not threading.main_thread().is_alive():  # executors end with the main thread
            return list(map(block, starts))
        with ThreadPoolExecutor(2) as threads:  # one block's small ops leave cores idle for the other
            return list(threads.map(block, starts))

    def answer(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Each row's class index, and its probabilities. With a decision threshold, that isn't their arg-max."""
        blocks = self._blocks(self._predict, rows)
        chosen = [self._indices[label] for block in blocks for label in np.asarray(block["label"])]
        return np.array(chosen, np.int64), np.concatenate([block["probabilities"] for block in blocks])

    def embed(self, rows: Rows) -> np.ndarray:
        return np.concatenate([block["embedding"] for block in self._blocks(self._embed, rows)])
