"""The calls of PredictionService: a request message and a loaded version in, a reply message out."""

import math
from typing import Any

import numpy as np
import tensorflow as tf
from grpc import StatusCode
from tensorflow_serving.apis.classification_pb2 import ClassificationRequest, ClassificationResponse
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataResponse, SignatureDefMap
from tensorflow_serving.apis.inference_pb2 import MultiInferenceResponse
from tensorflow_serving.apis.predict_pb2 import PredictResponse
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tensorflow_serving.apis.regression_pb2 import RegressionResponse

from bbtf.serving.models.servable import Servable
from bbtf.serving.protocol import tensors
from bbtf.serving.status import ServingError, invalid

MAX_WARMUP_RECORDS = 1000


def predict(servable: Servable, request: Any, deadline: float) -> Any:
    signature = servable.signature(request.model_spec.signature_name, StatusCode.FAILED_PRECONDITION)
    protos = dict(request.inputs)
    servable.check_names(signature, protos)
    servable.check_size(
        rows=max((dim.size for proto in protos.values() for dim in proto.tensor_shape.dim[:1]), default=0),
        size=sum(map(tensors.decoded_bytes, protos.values())),
    )
    inputs, reply = {name: tensors.decode(proto) for name, proto in protos.items()}, PredictResponse()
    for name, array in servable.run("Predict", signature, inputs, deadline, request.output_filter).items():
        tensors.encode(array, reply.outputs[name], as_content=servable.options.enable_serialization_as_tensor_content)
    servable.fill_spec(reply.model_spec, signature.name)
    return reply


def classify(servable: Servable, request: Any, deadline: float) -> Any:
    reply, signature = ClassificationResponse(), servable.signature(request.model_spec.signature_name)
    names = set(signature.fetches)
    if list(signature.feeds) != ["inputs"] or len(names) > 2 or not names & {"classes", "scores"}:
        raise invalid(f"to classify, signature {signature.name!r} must take 'inputs' and give 'classes' or 'scores'")
    examples = _serialize(servable, request.input)
    outputs = servable.run("Classify", signature, {"inputs": examples}, deadline)
    shape = outputs["scores" if "scores" in outputs else "classes"].shape
    classes = outputs.get("classes", np.full(shape, b"", object))
    scores = outputs.get("scores", np.zeros(shape, np.float32))
    if len(shape) != 2 or shape[0] != len(examples) or classes.shape != shape:
        raise invalid(f"'classes' and 'scores' must be [examples, classes], not {classes.shape} and {scores.shape}")
    if not classes.dtype.hasobject or scores.dtype != np.float32:
        raise invalid("'classes' must be string and 'scores' float32")
    for labels, values in zip(classes.tolist(), scores.tolist(), strict=True):
        row = reply.result.classifications.add().classes
        for label, score in zip(labels, values, strict=True):
            row.add(label=label.decode(errors="replace"), score=score)
    servable.fill_spec(reply.model_spec, signature.name)
    return reply


def regress(servable: Servable, request: Any, deadline: float) -> Any:
    signature = servable.signature(request.model_spec.signature_name)
    if list(signature.feeds) != ["inputs"] or list(signature.fetches) != ["outputs"]:
        raise invalid(f"to regress, signature {signature.name!r} must take 'inputs' and give 'outputs'")
    examples = _serialize(servable, request.input)
    values = servable.run("Regress", signature, {"inputs": examples}, deadline)["outputs"]
    if values.dtype != np.float32 or values.shape not in ((len(examples),), (len(examples), 1)):
        raise invalid(f"'outputs' must be one float32 for each example, not {values.dtype} of shape {values.shape}")
    reply = RegressionResponse(result={"regressions": [{"value": value} for value in values.ravel().tolist()]})
    servable.fill_spec(reply.model_spec, signature.name)
    return reply


def multi_inference(servable: Servable, request: Any, deadline: float) -> Any:
    if len({task.model_spec.name for task in request.tasks}) > 1:
        raise invalid("every task must name the same model")
    if len({servable.signature(task.model_spec.signature_name) for task in request.tasks}) < len(request.tasks):
        raise invalid("two tasks name the same signature")
    calls = {
        "tensorflow/serving/classify": (classify, "classification_result"),
        "tensorflow/serving/regress": (regress, "regression_result"),
    }
    reply = MultiInferenceResponse()
    for task in request.tasks:
        if task.method_name not in calls:
            raise ServingError(StatusCode.UNIMPLEMENTED, f"unsupported method_name {task.method_name!r}")
        call, field = calls[task.method_name]
        answer = call(servable, ClassificationRequest(model_spec=task.model_spec, input=request.input), deadline)
        reply.results.add(model_spec=answer.model_spec, **{field: answer.result})
    return reply


def metadata(servable: Servable, request: Any, deadline: float) -> Any:
    if set(request.metadata_field) != {"signature_def"}:
        raise invalid(f"metadata_field must be ['signature_def'], not {list(request.metadata_field)}")
    reply = GetModelMetadataResponse()
    servable.fill_spec(reply.model_spec)
    reply.metadata["signature_def"].Pack(SignatureDefMap(signature_def=servable.model.meta_graph.signature_def))
    return reply


def warm_up(servable: Servable, path: str) -> None:
    """Replays a file of recorded requests, which also proves that the version can answer."""
    calls = {f"{call.__name__}_log": call for call in (predict, classify, regress, multi_inference)}
    for count, record in enumerate(tf.compat.v1.io.tf_record_iterator(path), 1):
        if count > MAX_WARMUP_RECORDS:
            raise invalid(f"the warm-up file has more than {MAX_WARMUP_RECORDS:,} records")
        entry = PredictionLog.FromString(record)
        if (kind := entry.WhichOneof("log_type")) not in calls:
            raise invalid(f"warm-up record {count} is of an unsupported kind, {kind}")
        calls[kind](servable, getattr(entry, kind).request, math.inf)


def _serialize(servable: Servable, given: Any) -> np.ndarray:
    """Joined messages merge, so the context in front gives each example the features that it lacks."""
    examples = given.example_list.examples or given.example_list_with_context.examples
    if not examples:
        raise invalid("the input has no examples")
    context = given.example_list_with_context.context.SerializeToString()
    servable.check_size(rows=len(examples), size=given.ByteSize() + len(examples) * len(context))
    return np.array([context + example.SerializeToString() for example in examples], object)
