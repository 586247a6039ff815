"""TensorProto to and from arrays, by the rules of TensorFlow's C++ decoder (which aren't `tf.make_ndarray`'s).

A string tensor is an object array of bytes.
"""

import math
from typing import Any

import ml_dtypes
import numpy as np

from bbtf.serving.status import invalid

Tensors = dict[str, np.ndarray]

MAX_RANK = 32
STRING_BYTES = 24
"""What TensorFlow needs for a string, besides its text."""

# By DataType number: the array's type, the field that holds its values, and the type that they have in that field.
_TYPES: dict[int, tuple[Any, str, Any]] = {
    1: (np.float32, "float_val", np.float32),
    2: (np.float64, "double_val", np.float64),
    3: (np.int32, "int_val", np.int32),
    4: (np.uint8, "int_val", np.uint8),
    5: (np.int16, "int_val", np.int16),
    6: (np.int8, "int_val", np.int8),
    7: (object, "string_val", object),
    8: (np.complex64, "scomplex_val", np.float32),
    9: (np.int64, "int64_val", np.int64),
    10: (np.bool_, "bool_val", np.bool_),
    14: (ml_dtypes.bfloat16, "half_val", np.uint16),
    17: (np.uint16, "int_val", np.uint16),
    18: (np.complex128, "dcomplex_val", np.float64),
    19: (np.float16, "half_val", np.uint16),
    22: (np.uint32, "uint32_val", np.uint32),
    23: (np.uint64, "uint64_val", np.uint64),
}
_DTYPES = {number: np.dtype(entry[0]) for number, entry in _TYPES.items()}
_NUMBERS = {dtype: number for number, dtype in _DTYPES.items()}


def dtype_of(number: int) -> np.dtype:
    if number not in _DTYPES:
        raise invalid(f"tensors of DataType {number} are not supported")
    return _DTYPES[number]


def type_name(dtype: np.dtype) -> str:
    return "string" if dtype.hasobject else dtype.name


def size_of(array: np.ndarray) -> int:
    """In bytes, with the text of its strings."""
    return array.nbytes + (sum(map(len, array.flat)) if array.dtype.hasobject else 0)


def rows_of(arrays: Tensors, start: int, stop: int) -> Tensors:
    return {name: array[start:stop] for name, array in arrays.items()}


def join(parts: list[Tensors]) -> Tensors:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def shape_of(proto: Any) -> list[int]:
    shape = [dim.size for dim in proto.tensor_shape.dim[: MAX_RANK + 1]]
    if len(shape) > MAX_RANK:
        raise invalid(f"a tensor has more than {MAX_RANK} dimensions")
    if proto.tensor_shape.unknown_rank or min(shape, default=0) < 0:
        raise invalid(f"a tensor's shape must be fully known, not {shape}")
    return shape


def decoded_bytes(proto: Any) -> int:
    """The memory that a tensor would take. The last value fills the shape, so a tiny message can be a huge tensor."""
    dtype = dtype_of(proto.dtype)
    count = math.prod(size or 1 for size in shape_of(proto))  # Ops can turn [huge, 0] into [huge, n].
    if not dtype.hasobject:
        return count * dtype.itemsize
    values = proto.string_val
    filled = max(count - len(values), 0) * len(values[-1]) if values else 0
    return count * STRING_BYTES + sum(map(len, values)) + filled


def decode(proto: Any) -> np.ndarray:
    """Check `decoded_bytes` first, if the message is someone else's."""
    dtype, shape = dtype_of(proto.dtype), shape_of(proto)
    count = math.prod(shape)
    if count == 0:
        return np.empty(shape, dtype)
    if content := proto.tensor_content:
        if dtype.hasobject:
            return np.array(_split_strings(content, count), dtype).reshape(shape)
        if len(content) != count * dtype.itemsize:
            raise invalid(f"tensor_content has {len(content)} bytes, which is not {dtype.name} of shape {shape}")
        return np.frombuffer(content, dtype).reshape(shape)

    _, field, stored = _TYPES[proto.dtype]
    listed = getattr(proto, field)
    if dtype.hasobject:
        values = np.array(listed[:count], object)
    else:
        # Narrow integers wrap, as a C++ cast does. A complex number is two values.
        parts = np.array(listed, np.int32 if field in ("int_val", "half_val") else stored).astype(stored, copy=False)
        values = parts[: len(parts) // 2 * 2 if dtype.kind == "c" else None].view(dtype)[:count]
    if len(values) < count:
        filler = values[-1:] if len(values) else np.array([b"" if dtype.hasobject else 0], dtype)
        values = np.concatenate([values, np.broadcast_to(filler, count - len(values))])
    return values.reshape(shape)


def _split_strings(content: bytes, count: int) -> list[bytes]:
    """Packed strings are every length as a varint, then every text."""
    lengths: list[int] = []
    length = shift = start = 0
    while len(lengths) < count and start < len(content) and shift < 35:
        length |= (content[start] & 0x7F) << shift
        shift += 7
        if content[start] < 0x80:
            lengths.append(length)
            length = shift = 0
        start += 1
    if len(lengths) < count or start + sum(lengths) != len(content):
        raise invalid(f"tensor_content does not hold {count} strings")
    ends = start + np.cumsum(lengths)
    return [content[end - length : end] for end, length in zip(ends, lengths, strict=True)]


def encode(array: np.ndarray, proto: Any, *, as_content: bool) -> None:
    """Fills an empty TensorProto. Strings always go in their typed field."""
    if array.dtype not in _NUMBERS:
        raise invalid(f"tensors of type {array.dtype} are not supported")
    proto.dtype = number = _NUMBERS[array.dtype]
    shape = proto.tensor_shape
    shape.SetInParent()
    for size in array.shape:
        shape.dim.add(size=size)
    _, field, stored = _TYPES[number]
    if array.dtype.hasobject:
        proto.string_val.extend(array.ravel().tolist())
    elif as_content:
        proto.tensor_content = array.tobytes()
    else:
        getattr(proto, field).extend(array.ravel().view(stored).tolist())
