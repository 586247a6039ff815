"""Runs a SavedModel through the C++ loader that TF Serving is built on, by way of the C API in TensorFlow's wheel."""

import ctypes
import functools
import math
from contextlib import ExitStack
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from bbtf.runs.checks import check, sample_inputs

Call = tuple[dict[str, np.ndarray], list[str]]
"""The arrays to feed, by tensor name, and the names of the tensors to fetch."""

_STRING_SIZE = 24  # sizeof(TF_TString)
_P = c_void_p
# From tensorflow/c/c_api.h: the result's type, then the arguments'.
_FUNCTIONS: dict[str, list[Any]] = {
    "TF_NewStatus": [_P],
    "TF_DeleteStatus": [None, _P],
    "TF_GetCode": [c_int, _P],
    "TF_Message": [c_char_p, _P],
    "TF_NewGraph": [_P],
    "TF_DeleteGraph": [None, _P],
    "TF_GraphOperationByName": [_P, _P, c_char_p],
    "TF_NewSessionOptions": [_P],
    "TF_DeleteSessionOptions": [None, _P],
    "TF_SetConfig": [None, _P, c_char_p, c_size_t, _P],
    "TF_LoadSessionFromSavedModel": [_P, _P, _P, c_char_p, _P, c_int, _P, _P, _P],
    "TF_SessionRun": [None, _P, _P, _P, _P, c_int, _P, _P, c_int, _P, c_int, _P, _P],
    "TF_DeleteSession": [None, _P, _P],
    "TF_AllocateTensor": [_P, c_int, _P, c_int, c_size_t],
    "TF_DeleteTensor": [None, _P],
    "TF_TensorData": [_P, _P],
    "TF_TensorType": [c_int, _P],
    "TF_NumDims": [c_int, _P],
    "TF_Dim": [c_int64, _P, c_int],
    "TF_StringInit": [None, _P],
    "TF_StringCopy": [None, _P, c_char_p, c_size_t],
    "TF_StringDealloc": [None, _P],
    "TF_StringGetDataPointer": [_P, _P],
    "TF_StringGetSize": [c_size_t, _P],
}


class _Output(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


@functools.cache
def _library() -> Any:
    library = ctypes.CDLL(str(min(Path(tf.sysconfig.get_lib()).glob("libtensorflow_cc.*"))))
    for name, (result, *arguments) in _FUNCTIONS.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def assert_serves(path: Path) -> None:
    """Every signature passes `export`'s check, and answers in the C++ loader as it does in bbtf's."""
    samples = sample_inputs(model := check(path))
    signatures = model.signatures.values()
    calls = [({s.feeds[key]: x for key, x in samples[s.name].items()}, list(s.fetches.values())) for s in signatures]
    for signature, found in zip(signatures, run(path, b"", calls), strict=True):
        expected = model.run(signature, tuple(signature.fetches), samples[signature.name])
        for ours, theirs in zip(expected.values(), found, strict=True):
            if ours.dtype.hasobject:
                np.testing.assert_array_equal(ours, theirs)
            else:
                np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)


def run(path: Path, config: bytes, calls: list[Call]) -> list[list[np.ndarray]]:
    """Loads the graph tagged `serve` with a serialized ConfigProto. Raises RuntimeError with TensorFlow's message."""
    c = _library()
    with ExitStack() as cleanup:
        status, graph, options = c.TF_NewStatus(), c.TF_NewGraph(), c.TF_NewSessionOptions()
        cleanup.callback(c.TF_DeleteStatus, status)
        cleanup.callback(c.TF_DeleteGraph, graph)
        cleanup.callback(c.TF_DeleteSessionOptions, options)

        def checked(function: Any, *arguments: Any) -> Any:
            result = function(*arguments, status)
            if c.TF_GetCode(status):
                raise RuntimeError(c.TF_Message(status).decode(errors="replace"))
            return result

        checked(c.TF_SetConfig, options, config, len(config))
        tags = (c_char_p * 1)(b"serve")
        session = checked(c.TF_LoadSessionFromSavedModel, options, None, bytes(path), tags, 1, graph, None)
        cleanup.callback(c.TF_DeleteSession, session, status)
        results = []
        for feeds, fetches in calls:
            inputs = (c_void_p * len(feeds))(*[_to_tensor(array, cleanup) for array in feeds.values()])
            outputs = (c_void_p * len(fetches))()
            fed, fetched = (
                (_find(graph, list(feeds)), inputs, len(feeds)),
                (_find(graph, fetches), outputs, len(fetches)),
            )
            checked(c.TF_SessionRun, session, None, *fed, *fetched, None, 0, None)
            for tensor in outputs:
                cleanup.callback(c.TF_DeleteTensor, tensor)
            results.append([_to_array(tensor) for tensor in outputs])
        return results


def _find(graph: int, names: list[str]) -> Any:
    outputs = []
    for name in names:
        operation_name, _, index = name.partition(":")
        if not (operation := _library().TF_GraphOperationByName(graph, operation_name.encode())):
            raise RuntimeError(f"the graph has no tensor {name!r}")
        outputs.append(_Output(operation, int(index or 0)))
    return (_Output * len(outputs))(*outputs)


def _to_tensor(array: np.ndarray, cleanup: ExitStack) -> int:
    c = _library()
    size = array.size * (_STRING_SIZE if array.dtype.hasobject else array.itemsize)
    shape = (c_int64 * array.ndim)(*array.shape)
    tensor = c.TF_AllocateTensor(tf.as_dtype(array.dtype).as_datatype_enum, shape, array.ndim, size)
    cleanup.callback(c.TF_DeleteTensor, tensor)
    data = c.TF_TensorData(tensor)
    if array.dtype.hasobject:
        for index, text in enumerate(array.flat):
            c.TF_StringInit(place := data + index * _STRING_SIZE)
            c.TF_StringCopy(place, text, len(text))
            cleanup.callback(c.TF_StringDealloc, place)
    elif size:
        ctypes.memmove(data, array.tobytes(), size)
    return tensor


def _to_array(tensor: int | None) -> np.ndarray:
    c = _library()
    shape = [c.TF_Dim(tensor, axis) for axis in range(c.TF_NumDims(tensor))]
    dtype, data = np.dtype(tf.as_dtype(c.TF_TensorType(tensor)).as_numpy_dtype), c.TF_TensorData(tensor)
    if not dtype.hasobject:
        return np.frombuffer(ctypes.string_at(data, math.prod(shape) * dtype.itemsize), dtype).reshape(shape)
    places = [data + index * _STRING_SIZE for index in range(math.prod(shape))]
    texts = [ctypes.string_at(c.TF_StringGetDataPointer(place), c.TF_StringGetSize(place)) for place in places]
    return np.array(texts, object).reshape(shape)
