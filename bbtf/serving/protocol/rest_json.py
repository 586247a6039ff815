"""TF Serving's JSON for tensors and examples."""

import base64
import json
from itertools import chain
from typing import Any

import numpy as np
from grpc import StatusCode

from bbtf.serving.models.saved_model import Signature
from bbtf.serving.protocol import tensors
from bbtf.serving.protocol.tensors import MAX_RANK, Tensors
from bbtf.serving.status import ServingError, invalid

BYTES_A_VALUE = 16
"""A parsed value takes far more memory than its text, so a body may hold one for each 16 bytes of the size limit."""

_LITERALS: dict[str, set[type]] = {"f": {int, float}, "i": {int}, "u": {int}, "b": {bool}, "O": {str, dict}}


def parse(body: bytes, max_bytes: int) -> dict[str, Any]:
    if sum(map(body.count, (b",", b"[", b"{"))) > (most := max_bytes // BYTES_A_VALUE):
        raise invalid(f"the body holds more than {most:,} values; send fewer rows or raise --max_request_bytes")
    try:
        document = json.loads(body.decode())
    except RecursionError:
        raise invalid("the JSON is nested too deeply") from None
    except ValueError as error:
        raise invalid(f"the body is not JSON: {error}") from None
    if not isinstance(document, dict) or not isinstance(document.setdefault("signature_name", ""), str):
        raise invalid("the body must be a JSON object, and its signature_name a string")
    return document


def read_inputs(document: dict[str, Any], signature: Signature) -> Tensors:
    if ("instances" in document) == ("inputs" in document):
        raise invalid("the body needs exactly one of 'instances' and 'inputs'")
    if "inputs" in document:
        columns = _by_name(document["inputs"], signature)
        columns = {name: value for name, value in columns.items() if name in signature.feeds}
        signature.check_names(columns)
        return {name: _read_tensor(name, value, signature) for name, value in columns.items()}

    if not isinstance(document["instances"], list) or not document["instances"]:
        raise invalid("'instances' must be a list with at least one row")
    rows = [_by_name(row, signature) for row in document["instances"]]
    signature.check_names(rows[0])
    if any(row.keys() != rows[0].keys() for row in rows):
        raise invalid(f"every instance must have the inputs {sorted(rows[0])}")
    try:
        return {name: _read_tensor(name, [row[name] for row in rows], signature) for name in rows[0]}
    except ServingError as error:  # In this form TF Serving gives 400 for unsupported types too.
        raise invalid(str(error)) from None


def _by_name(value: Any, signature: Signature) -> dict[str, Any]:
    if isinstance(value, dict) and not _is_base64(value):
        return value
    if len(signature.feeds) != 1:
        raise invalid(f"give an object with the inputs {list(signature.feeds)}")
    return dict.fromkeys(signature.feeds, value)


def _is_supported(dtype: np.dtype) -> bool:
    return dtype.kind in _LITERALS and dtype != np.float16


def _read_tensor(name: str, value: Any, signature: Signature) -> np.ndarray:
    dtype = tensors.dtype_of(signature.dtypes[name])
    if not _is_supported(dtype):
        raise ServingError(StatusCode.UNIMPLEMENTED, f"input {name!r} is {dtype}, which JSON can't carry")
    shape: list[int] = []
    values = [value]
    while (types := set(map(type, values))) == {list}:
        lengths = set(map(len, values))
        if len(lengths) > 1 or len(shape) == MAX_RANK:
            raise invalid(f"input {name!r} has lists of differing lengths, or more than {MAX_RANK} dimensions")
        shape.append(lengths.pop())
        values = list(chain.from_iterable(values))
    if not types <= _LITERALS[dtype.kind]:
        wrong = next(item for item in values if type(item) not in _LITERALS[dtype.kind])
        raise invalid(f"input {name!r} takes {tensors.type_name(dtype)} values, not {json.dumps(wrong)[:50]}")
    return _array([_read_bytes(item) for item in values] if dtype.hasobject else values, dtype, name).reshape(shape)


def _array(values: list[Any], dtype: Any, name: str) -> np.ndarray:
    try:
        with np.errstate(over="raise"):
            return np.array(values, dtype)
    except (OverflowError, FloatingPointError):
        raise invalid(f"{name!r} has a number out of the range of {np.dtype(dtype)}") from None


def _is_base64(value: dict[str, Any]) -> bool:
    return len(value) == 1 and isinstance(value.get("b64"), str)


def _read_bytes(value: str | dict[str, Any]) -> bytes:
    try:
        if isinstance(value, str):
            return value.encode()
        if _is_base64(value):
            return base64.b64decode(value["b64"], validate=True)
    except ValueError:
        pass
    raise invalid(f'a string must be Unicode text or {{"b64": BASE64}}, not {json.dumps(value)[:50]}')


def write_outputs(outputs: Tensors, *, as_rows: bool) -> dict[str, Any]:
    columns = {name: write_tensor(name, array) for name, array in outputs.items()}
    bare = next(iter(columns.values())) if len(columns) == 1 else None
    if not as_rows:
        return {"outputs": columns if bare is None else bare}
    counts = {array.shape[:1] for array in outputs.values()}
    if len(counts) > 1 or () in counts:
        raise invalid("the outputs don't have the same number of rows; send 'inputs' instead of 'instances'")
    if bare is not None:
        return {"predictions": bare}
    return {"predictions": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]}


def write_tensor(name: str, array: np.ndarray) -> Any:
    if not _is_supported(array.dtype):
        raise invalid(f"output {name!r} is {array.dtype}, which JSON can't carry")
    if array.dtype == np.float32:
        return _write_floats(array)
    if not array.dtype.hasobject:
        return array.tolist()
    try:
        values = [{"b64": base64.b64encode(v).decode()} if name.endswith("_bytes") else v.decode() for v in array.flat]
    except UnicodeDecodeError:
        raise invalid(f"output {name!r} is not text; only outputs named *_bytes are written as base64") from None
    return np.array(values, object).reshape(array.shape).tolist()


def write_result(result: Any) -> list[Any]:
    """The result of a Classify or Regress request."""
    if hasattr(result, "regressions"):
        return _write_floats([row.value for row in result.regressions])
    rows = [row.classes for row in result.classifications]
    scores = _write_floats([[entry.score for entry in row] for row in rows])
    return [
        [(entry.label, score) for entry, score in zip(*pair, strict=True)] for pair in zip(rows, scores, strict=True)
    ]


def _write_floats(values: Any) -> list[Any]:
    """By way of their shortest text, or a float32 of 0.1 would be written as 0.10000000149011612."""
    return np.asarray(values, np.float32).astype(str).astype(np.float64).tolist()


def read_examples(document: dict[str, Any], into: Any) -> None:
    """Fills the Input of a Classify or Regress request."""
    if not isinstance(document.get("examples"), list):
        raise invalid("the body needs a list called 'examples'")
    listed = into.example_list_with_context
    _read_example(document.get("context", {}), listed.context)
    for example in document["examples"]:
        _read_example(example, listed.examples.add())


def _read_example(features: Any, into: Any) -> None:
    if not isinstance(features, dict):
        raise invalid("each example, and the context, must be a JSON object")
    for name, value in features.items():
        values = value if isinstance(value, list) else [value]
        feature, types = into.features.feature[_read_bytes(name).decode()], set(map(type, values))
        if types == {float}:
            feature.float_list.value.extend(_array(values, np.float32, name).tolist())
        elif types == {int}:
            feature.int64_list.value.extend(_array(values, np.int64, name).tolist())
        elif not types <= {str, dict}:
            raise invalid(f"feature {name!r} must be all decimals (such as 2.0), all integers or all strings")
        elif values:
            feature.bytes_list.value.extend(map(_read_bytes, values))
