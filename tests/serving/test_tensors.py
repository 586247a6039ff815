import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from tensorflow.core.framework.tensor_pb2 import TensorProto

from bbtf.serving.protocol import tensors
from bbtf.serving.status import ServingError

INT32 = st.integers(-(2**31), 2**31 - 1)
FIELDS = {
    "float_val": (st.floats(width=32, allow_nan=False), [tf.float32]),
    "double_val": (st.floats(allow_nan=False), [tf.float64]),
    "int_val": (INT32, [tf.int8, tf.int16, tf.int32, tf.uint8, tf.uint16]),
    "int64_val": (st.integers(-(2**63), 2**63 - 1), [tf.int64]),
    "uint32_val": (st.integers(0, 2**32 - 1), [tf.uint32]),
    "uint64_val": (st.integers(0, 2**64 - 1), [tf.uint64]),
    "bool_val": (st.booleans(), [tf.bool]),
    "half_val": (st.integers(0, 0x7C00), [tf.float16, tf.bfloat16]),
    "string_val": (st.binary(max_size=4), [tf.string]),
    "scomplex_val": (st.floats(width=32, allow_nan=False), [tf.complex64]),
    "dcomplex_val": (st.floats(allow_nan=False), [tf.complex128]),
}
seeded = settings(max_examples=400, derandomize=True, deadline=None, database=None)


@st.composite
def protos(draw):
    """With too few or too many values, values in the wrong field, and content of any size."""
    field = draw(st.sampled_from(list(FIELDS)))
    dtype = draw(st.sampled_from(FIELDS[field][1]))
    shape = draw(st.lists(st.sampled_from([1, 2, 3, 1, 2, 3, 0, -1]), max_size=3))
    proto = TensorProto(dtype=dtype.as_datatype_enum, tensor_shape={"dim": [{"size": size} for size in shape]})
    field = draw(st.sampled_from([field, field, field, "float_val"]))
    values = draw(st.lists(FIELDS[field][0], max_size=8))
    getattr(proto, field).extend(values * 2 if "complex" in field else values)
    if draw(st.booleans()):
        size = draw(st.sampled_from([abs(int(np.prod(shape))) * (1 if dtype == tf.string else dtype.size), 3]))
        proto.tensor_content = bytes(draw(st.lists(st.integers(0, 1), min_size=size, max_size=size)))
    return proto


@seeded
@given(protos())
def test_decoding_agrees_with_tensorflows_own_decoder(proto):
    try:
        expected = tf.io.parse_tensor(proto.SerializeToString(), tf.as_dtype(proto.dtype))
    except tf.errors.InvalidArgumentError:
        with pytest.raises(ServingError):
            tensors.decode(proto)
        return
    decoded = tensors.decode(proto)
    assert (decoded.shape, decoded.dtype) == (tuple(expected.shape), expected.dtype.as_numpy_dtype)
    assert decoded.tolist() == np.asarray(expected.numpy(), decoded.dtype).tolist()
    assert decoded.nbytes <= tensors.decoded_bytes(proto)


@seeded
@given(
    arrays.arrays(
        st.sampled_from(["f2", "f4", "f8", "i1", "i4", "i8", "u1", "u2", "u8", "?", "c8", "c16"]),
        arrays.array_shapes(min_dims=0, min_side=0, max_side=3),
    ),
    st.booleans(),
)
def test_tensorflow_reads_what_we_encode(array, as_content):
    proto = TensorProto()
    tensors.encode(array, proto, as_content=as_content)
    np.testing.assert_array_equal(tf.io.parse_tensor(proto.SerializeToString(), array.dtype), array, strict=True)


def test_packed_strings():
    texts = [b"", b"x" * 300, b"ends in zero\0"]
    proto = TensorProto.FromString(tf.io.serialize_tensor(texts).numpy())
    del proto.string_val[:]
    proto.tensor_content = b"\x00\xac\x02\x0d" + b"".join(texts)
    assert tensors.decode(proto).tolist() == texts


def test_size_counts_every_copy_of_a_repeated_string():
    proto = TensorProto(dtype="DT_STRING", tensor_shape={"dim": [{"size": 1000}]}, string_val=[b"x" * 1000])
    assert tensors.decoded_bytes(proto) == 1000 * (1000 + tensors.STRING_BYTES)
