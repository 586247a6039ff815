"""Protocol buffer messages that tensorflow-serving-api can't give us.

It has no classes for three of the config files, and its request classes import all of TensorFlow. The ones here have
upstream's field names and numbers, and only the fields that we read or write.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_MESSAGES = {
    "Int64Value": ["int64 value 1"],
    "BoolValue": ["bool value 1"],
    "StringValue": ["string value 1"],
    "BatchingParameters": [
        "Int64Value max_batch_size 1",
        "Int64Value batch_timeout_micros 2",
        "Int64Value max_enqueued_batches 3",
        "Int64Value num_batch_threads 4",
        "StringValue thread_pool_name 5",
        "repeated int64 allowed_batch_sizes 6",
        "bool pad_variable_length_inputs 7",
        "BoolValue enable_large_batch_splitting 8",
        "Int64Value max_execution_batch_size 9",
    ],
    "PrometheusConfig": ["bool enable 1", "string path 2"],
    "MonitoringConfig": ["PrometheusConfig prometheus_config 1"],
    "SSLConfig": ["string server_key 1", "string server_cert 2", "string custom_ca 3", "bool client_verify 4"],
    "Dim": ["int64 size 1"],
    "Shape": ["repeated Dim dim 2", "bool unknown_rank 3"],
    "Tensor": [
        "int32 dtype 1",
        "Shape tensor_shape 2",
        "bytes tensor_content 4",
        "repeated float float_val 5",
        "repeated bytes string_val 8",
    ],
    "NamedTensor": ["string key 1", "Tensor value 2"],  # On the wire, a map is a list of these.
    "ModelSpec": ["string name 1", "Int64Value version 2", "string signature_name 3", "string version_label 4"],
    "PredictRequest": ["ModelSpec model_spec 1", "repeated NamedTensor inputs 2", "repeated string output_filter 3"],
    "PredictResponse": ["repeated NamedTensor outputs 1", "ModelSpec model_spec 2"],
}


def _build() -> dict[str, Any]:
    field_type = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="bbtf.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for line in fields:
            *repeated, kind, field_name, number = line.split()
            field = message.field.add(name=field_name, number=int(number))
            field.label = field_type.LABEL_REPEATED if repeated else field_type.LABEL_OPTIONAL
            if kind in _MESSAGES:
                field.type, field.type_name = field_type.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field_type, f"TYPE_{kind.upper()}")
    types = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString()).message_types_by_name
    return {name: message_factory.GetMessageClass(types[name]) for name in _MESSAGES}


_classes = _build()
BatchingParameters = _classes["BatchingParameters"]
MonitoringConfig = _classes["MonitoringConfig"]
SSLConfig = _classes["SSLConfig"]
PredictRequest = _classes["PredictRequest"]
PredictResponse = _classes["PredictResponse"]
