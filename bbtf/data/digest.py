"""A fingerprint of the training data, to tell whether a run's data has changed."""

import hashlib
import json

import numpy as np

from bbtf.data.rows import TrainingData, holds_files
from bbtf.data.table import slices


def digest(data: TrainingData) -> str:
    """SHA-256 of every value that training sees, whatever file it came from."""
    names = [data.schema.numbers, [(column.name, column.kind) for column in data.schema.strings]]
    state = hashlib.sha256(json.dumps([names, data.classes, data.y.tolist()]).encode())
    for rows in (data.labeled, data.pool):
        extras = [None if values is None else values.tolist() for values in (rows.groups, rows.times)]
        numbers = hashlib.sha256()
        for part in slices(rows.features):
            numbers.update(np.ascontiguousarray(rows.features[part], np.float32).reshape(-1).data)
        state.update((json.dumps([rows.features.shape, extras], default=str) + numbers.hexdigest()).encode())
        for column in rows.strings.values():
            codes, values = column.factorize()
            cells = values.tolist()
            if holds_files(values):
                cells = [hashlib.sha256(path.read_bytes()).hexdigest() for path in cells]
            state.update(json.dumps(cells).encode() + codes.astype(np.int64).tobytes())
    return state.hexdigest()
