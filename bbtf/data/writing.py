"""Predictions as CSV."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bbtf.data.cells.formulas import formula_safe
from bbtf.data.cells.spelling import tidy
from bbtf.data.rows import Rows
from bbtf.data.schema import Schema

_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def write_predictions(
    stream: TextIO,
    batches: Iterable[tuple[Rows, np.ndarray, np.ndarray]],
    schema: Schema,
    classes: Sequence[str],
    format: Literal["csv", "kaggle"] = "csv",
) -> None:
    """Writes a line for each row, given its class index and probabilities. The confidence is that class's."""
    labels = pa.array([csv_cell(_kaggle_label(name) if format == "kaggle" else name) for name in classes])
    for index, (rows, chosen, probabilities) in enumerate(batches):
        columns = [labels.take(chosen)]
        if format == "csv":
            header = ["label", "confidence", *(f"p_{name}" for name in classes)]
            numbers = np.vstack([probabilities[np.arange(len(chosen)), chosen], probabilities.T]).astype(np.float32)
            columns += [pa.array(values).cast(pa.string()) for values in numbers]
            if rows.ids is not None:
                header.insert(0, schema.id if schema.id and schema.id not in header else "id")
                columns.insert(0, pa.array([csv_cell(str(value)) for value in rows.ids], pa.string()))
            if index == 0:
                stream.write(",".join(map(csv_cell, header)) + "\n")
        if len(probabilities):
            stream.write("\n".join(pc.binary_join_element_wise(*columns, ",").to_pylist()) + "\n")


def csv_cell(text: str) -> str:
    text = formula_safe(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _kaggle_label(name: str) -> str:
    whole = tidy(name)
    return f"{int(whole)}.0" if re.fullmatch(r"-?\d{1,18}", whole) else name
