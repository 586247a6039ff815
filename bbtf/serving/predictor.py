"""What a run on disk and a model on a server share: rows in, named outputs out."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bbtf.data import Rows, Schema
from bbtf.serving.protocol.tensors import Tensors, join

FIXED_SIGNATURES = {"serving_default": ("label", "probabilities"), "embed": ("embedding",)}
"""Clients rely on these having exactly these outputs. The signature `outputs` has every output of the graph."""


class Predictor(ABC):
    schema: Schema
    classes: tuple[str, ...]
    """The labels, in the order of the probabilities' columns."""
    batch_rows = 1024

    @abstractmethod
    def _run(self, signature: str, inputs: Tensors, names: Sequence[str]) -> Tensors:
        """The named outputs of a signature, for one batch."""

    def outputs(self, rows: Rows, *names: str) -> Tensors:
        """The graph's outputs of these names, for rows that were read with `schema`. Strings come as bytes."""
        # A fixed signature comes first, since the runs of every release have those.
        signature = next((key for key, fixed in FIXED_SIGNATURES.items() if set(names) <= set(fixed)), "outputs")

        def batch(start: int) -> Tensors:
            inputs = rows[start : start + self.batch_rows].inputs()
            # A model with no numeric column has no input `features`.
            return self._run(signature, {key: array for key, array in inputs.items() if all(array.shape[1:])}, names)

        starts = range(0, max(len(rows), 1), self.batch_rows)
        if len(starts) == 1 or not threading.main_thread().is_alive():  # Executors end with the main thread.
            return join(list(map(batch, starts)))
        with ThreadPoolExecutor(2) as threads:  # One batch's small ops leave cores idle for the other.
            return join(list(threads.map(batch, starts)))

    def answer(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Each row's class index, and its probabilities. With a decision threshold, the class isn't their arg-max."""
        outputs = self.outputs(rows, "label", "probabilities")
        indices = {label.encode(): index for index, label in enumerate(self.classes)}
        return np.array([indices[label] for label in outputs["label"]], np.int64), outputs["probabilities"]

    def embed(self, rows: Rows) -> np.ndarray:
        return self.outputs(rows, "embedding")["embedding"]
