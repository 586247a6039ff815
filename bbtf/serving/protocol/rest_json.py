"""TF Serving's JSON for tensors and examples.

pydantic's parser and writer are used for their speed. For bbtf's own models, null is a missing value.
"""

import base64
import codecs
import json
import math
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pydantic_core
from grpc import StatusCode

from bbtf.serving.models.saved_model import Signature
from bbtf.serving.models.servable import Servable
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
        document = pydantic_core.from_json(body.removeprefix(codecs.BOM_UTF8), allow_inf_nan=True)
    except ValueError as error:
        raise invalid(f"the body is not JSON: {error}") from None
    if not isinstance(document, dict) or not isinstance(document.setdefault("signature_name", ""), str):
        raise invalid("the body must be a JSON object, and its signature_name a string")
    return document


def dump(document: dict[str, Any]) -> str:
    return pydantic_core.to_json(document, inf_nan_mode="constants").decode()


def read_inputs(document: dict[str, Any], servable: Servable, signature: Signature) -> Tensors:
    if ("instances" in document) == ("inputs" in document):
        raise invalid("the body needs exactly one of 'instances' and 'inputs'")
    if "instances" in document:
        columns = _transpose(document["instances"], servable, signature)
    elif _is_named(given := document["inputs"]):
        columns = {name: value for name, value in given.items() if name in signature.feeds}
        servable.check_names(signature, columns)
    else:
        columns = {_only_input(signature): given}
    inputs = {}
    for name, value in columns.items():
        if not _is_supported(dtype := tensors.dtype_of(signature.dtypes[name])):
            code = StatusCode.UNIMPLEMENTED if "inputs" in document else StatusCode.INVALID_ARGUMENT  # As TF Serving.
            raise ServingError(code, f"input {name!r} is {dtype}, which JSON can't carry")
        if servable.is_bbtf and len(shape := signature.shapes[name]) == 2 and isinstance(value, list) and None in value:
            servable.check_size(rows=len(value), size=len(value) * shape[1] * BYTES_A_VALUE)
            value = [[None] * shape[1] if row is None else row for row in value]  # A whole vector is missing.
        inputs[name] = _read_tensor(name, value, dtype, servable.is_bbtf)
    return inputs


def _transpose(rows: Any, servable: Servable, signature: Signature) -> dict[str, Any]:
    """The list `instances` as a list for each input."""
    if not isinstance(rows, list) or not rows:
        raise invalid("'instances' must be a list with at least one row")
    if not _is_named(rows[0]):
        return {_only_input(signature): rows}
    names = rows[0].keys()
    servable.check_names(signature, names)
    for index, row in enumerate(rows):
        if not isinstance(row, dict) or row.keys() != names:
            raise invalid(f"instance {index} must have the same inputs as instance 0")
    return {name: list(map(itemgetter(name), rows)) for name in names}


def _is_named(value: Any) -> bool:
    return isinstance(value, dict) and not _is_base64(value)


def _only_input(signature: Signature) -> str:
    if len(signature.feeds) != 1:
        raise invalid(f"give an object with the inputs {list(signature.feeds)}")
    return next(iter(signature.feeds))


def _is_supported(dtype: np.dtype) -> bool:
    return dtype.kind in _LITERALS and dtype != np.float16


def _read_tensor(name: str, value: Any, dtype: np.dtype, is_bbtf: bool) -> np.ndarray:
    shape: list[int] = []
    values = [value]
    while (types := set(map(type, values))) == {list}:
        lengths = set(map(len, values))
        if len(lengths) > 1 or len(shape) == MAX_RANK:
            raise invalid(f"input {name!r} has lists of differing lengths, or more than {MAX_RANK} dimensions")
        shape.append(lengths.pop())
        values = list(chain.from_iterable(values))
    allowed = _LITERALS[dtype.kind] | ({type(None)} if is_bbtf else set())  # NumPy reads None as NaN.
    if is_bbtf and dtype.hasobject and not types <= {str}:
        values = list(map(_as_cell, values))
        types = set(map(type, values))
    if not types <= allowed:
        wrong = next(item for item in values if type(item) not in allowed)
        raise invalid(f"input {name!r} takes {tensors.type_name(dtype)} values, not {json.dumps(wrong)[:50]}")
    return _array([_read_bytes(item) for item in values] if dtype.hasobject else values, dtype, name).reshape(shape)


def _as_cell(value: Any) -> Any:
    """A literal as a file would spell it, since categories may be codes or truth values. Missing is the empty text."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():  # pandas turns codes into floats where one is missing.
        value = int(value)
    return json.dumps(value) if isinstance(value, int | float) else value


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
            text = "".join(value["b64"].split())  # Lines may be wrapped, and the padding left out.
            return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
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
        values = list(map(_write_base64 if name.endswith("_bytes") else bytes.decode, array.flat))
    except UnicodeDecodeError:
        raise invalid(f"output {name!r} is not text; only outputs named *_bytes are written as base64") from None
    return np.array(values, object).reshape(array.shape).tolist()


def _write_base64(value: bytes) -> Any:
    return {"b64": base64.b64encode(value).decode()}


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
    array = np.asarray(values, np.float32)
    return pa.array(array.ravel()).cast(pa.string()).cast(pa.float64()).to_numpy().reshape(array.shape).tolist()


def read_examples(document: dict[str, Any], into: Any, is_bbtf: bool) -> None:
    """Fills the Input of a Classify or Regress request."""
    if not isinstance(document.get("examples"), list):
        raise invalid("the body needs a list called 'examples'")
    listed = into.example_list_with_context
    _read_example(document.get("context", {}), listed.context, is_bbtf)
    for example in document["examples"]:
        _read_example(example, listed.examples.add(), is_bbtf)


def _read_example(features: Any, into: Any, is_bbtf: bool) -> None:
    if not isinstance(features, dict):
        raise invalid("each example, and the context, must be a JSON object")
    for name, value in features.items():
        values = value if isinstance(value, list) else [value]
        if is_bbtf and None in values:  # Only the numeric columns come as a list.
            values = [math.nan if item is None else item for item in value] if value else [""]
        feature, types = into.features.feature[name], set(map(type, values))
        if types == {float}:
            feature.float_list.value.extend(_array(values, np.float32, name).tolist())
        elif values and types <= {int, bool}:
            feature.int64_list.value.extend(_array(values, np.int64, name).tolist())
        elif not types <= {str, dict}:
            raise invalid(f"feature {name!r} must be all decimals (such as 2.0), all integers or all strings")
        elif values:
            feature.bytes_list.value.extend(map(_read_bytes, values))
