"""What happens to the pool's pseudo-labels during training."""

import logging
from typing import Any

import numpy as np

from bbtf.training import Context

logger = logging.getLogger(__name__)

WATCHED_ROWS = 2000
"""The pool rows whose labels are followed while a network trains."""


class LabelHistory:
    """Notes `pseudo_labels` for the report: at each call of `add`, the classes of the rows that pass `threshold`."""

    def __init__(self, context: Context, threshold: float = 0.0) -> None:
        self.context, self.threshold = context, threshold
        self.records: list[dict[str, Any]] = []
        self.labels: np.ndarray | None = None

    def add(self, step: int, probabilities: np.ndarray) -> np.ndarray:
        """Returns which rows pass. `flip_rate` is the share of all rows whose likeliest class has just changed."""
        labels, passed = probabilities.argmax(1), probabilities.max(1) >= self.threshold
        histogram = np.bincount(labels[passed], minlength=probabilities.shape[1]).tolist()
        flip_rate = None if self.labels is None else float(np.mean(labels != self.labels))
        self.records.append({"step": step, "histogram": histogram, "flip_rate": flip_rate})
        self.labels = labels
        self.context.note(pseudo_labels=self.records)
        return passed

    def warn_if_unused(self) -> None:
        if not any(sum(record["histogram"]) for record in self.records):
            warning = f"no pool row passed the confidence threshold of {self.threshold}, so the pool taught nothing"
            self.context.note(warning=warning)
            logger.warning("%s: %s", ", ".join(self.context.path), warning)
