"""Writes a split with Apache Beam, whose workers encode, sort and shard the examples."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bbtf.datasets.challenge import Blocks

Example = tuple[int, dict[str, Any]]


def examples(rows: np.ndarray, labels: np.ndarray, first: int) -> Iterator[Example]:
    rows = np.ascontiguousarray(rows, np.float32)
    for place, (row, label) in enumerate(zip(rows, labels.tolist(), strict=True), first):
        yield place, {"id": place, "features": row, "label": label}


def as_transform(blocks: Blocks, folder: Path) -> tuple[Any, int]:
    """A Beam transform that gives the examples, and their number. The workers read the blocks from `folder`."""
    import apache_beam as beam

    pieces, count = [], 0
    for rows, labels in blocks:
        np.savez(folder / f"{count}.npz", rows=rows, labels=labels)
        pieces.append((str(folder / f"{count}.npz"), count))
        count += len(rows)
    return beam.Create(pieces) | beam.FlatMapTuple(_stored_examples), count


def _stored_examples(path: str, first: int) -> Iterator[Example]:
    with np.load(path) as piece:
        yield from examples(piece["rows"], piece["labels"], first)
