"""JSON and arrays as bytes, for checkpoints and for other workers. Never a pickle."""

import hashlib
import io
import json
from collections.abc import Iterable
from typing import Any

import numpy as np


def to_json(value: Any, **options: Any) -> str:
    """Takes NumPy's numbers and arrays too."""
    return json.dumps(value, default=lambda item: np.asarray(item).tolist(), **options)


def pack(metadata: Any, arrays: Iterable[np.ndarray]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, np.frombuffer(to_json(metadata).encode(), np.uint8), *arrays, allow_pickle=False)
    return buffer.getvalue()


def unpack(packed: bytes) -> tuple[Any, list[np.ndarray]]:
    with np.load(io.BytesIO(packed), allow_pickle=False) as file:
        metadata, *arrays = (file[f"arr_{index}"] for index in range(len(file.files)))
    return json.loads(metadata.tobytes()), arrays


def fingerprint(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else repr(part).encode())
    return digest.hexdigest()[:32]
