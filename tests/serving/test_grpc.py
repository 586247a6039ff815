from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
import tensorflow as tf
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc
from scipy.special import softmax
from tensorflow_serving.apis.classification_pb2 import ClassificationRequest
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.inference_pb2 import MultiInferenceRequest
from tensorflow_serving.apis.model_management_pb2 import ReloadConfigRequest
from tensorflow_serving.apis.regression_pb2 import RegressionRequest

ROW = [[0, 2, 1]]
CLASSIFY, REGRESS = "tensorflow/serving/classify", "tensorflow/serving/regress"


def example(**features):
    return {"features": {"feature": {name: {"float_list": {"value": values}} for name, values in features.items()}}}


def listed(*examples):
    return {"example_list": {"examples": examples}}


def test_predict_with_the_stock_stub(caller):
    reply = caller.predict("abc", features=ROW)
    spec = reply.model_spec
    assert (spec.name, spec.version.value, spec.signature_name) == ("abc", 2, "serving_default")
    assert reply.outputs["label"].string_val == [b"b"]
    np.testing.assert_allclose(reply.outputs["probabilities"].float_val, softmax(ROW[0]), rtol=1e-6)


@pytest.mark.parametrize("spec", [{"version": {"value": 1}}, {"version_label": "stable"}])
def test_choosing_a_version(caller, spec):
    assert caller.predict("abc", spec, features=ROW).model_spec.version.value == 1


@pytest.mark.parametrize(
    ("name", "spec", "inputs", "code", "text"),
    [
        ("", {}, {"features": ROW}, "INVALID_ARGUMENT", "must name a model"),
        ("nope", {}, {"features": ROW}, "NOT_FOUND", "Servable"),
        ("abc", {"version": {"value": 0}}, {"features": ROW}, "NOT_FOUND", "version 0"),
        ("abc", {"version_label": "beta"}, {"features": ROW}, "INVALID_ARGUMENT", "beta"),
        ("nope", {"version_label": "beta"}, {"features": ROW}, "INVALID_ARGUMENT", "beta"),
        ("abc", {"signature_name": "nope"}, {"features": ROW}, "FAILED_PRECONDITION", "nope"),
        ("abc", {}, {}, "INVALID_ARGUMENT", "features"),
        ("abc", {}, {"features": ROW, "extra": ROW}, "INVALID_ARGUMENT", "extra"),
        ("abc", {}, {"features": np.float64(ROW)}, "INVALID_ARGUMENT", "must be float32, not float64"),
        ("abc", {}, {"features": [[1, 2]]}, "INVALID_ARGUMENT", "each with 3 values, but a row has 2 values"),
        ("abc", {"signature_name": "describe"}, {"request": np.full(99, b"", object)}, "INVALID_ARGUMENT", "at most"),
        ("é\n" * 5000, {}, {"features": ROW}, "NOT_FOUND", "...TRUNCATED"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_predict_faults_have_upstreams_codes(caller, name, spec, inputs, code, text):
    status, message = caller.failure(caller.predict, name, spec, **inputs)
    assert status == code and text in message


def test_output_filter(caller):
    request = caller.request("abc", features=ROW)
    request.output_filter.append("label")
    assert list(caller.prediction.Predict(request).outputs) == ["label"]
    for names in (["label", "label"], ["nope"]):
        request.output_filter[:] = names
        assert caller.failure(caller.prediction.Predict, request)[0] == "INVALID_ARGUMENT"


@pytest.mark.parametrize("shape", [[10**12, 3], [1, 10**9], [0, 10**12], [2**62] * 30, [1] * 40, [20_000, 3]])
def test_a_tiny_message_for_a_huge_tensor_is_refused(caller, shape):
    request = caller.request("abc")
    request.inputs["features"].dtype = tf.float32.as_datatype_enum
    request.inputs["features"].tensor_shape.CopyFrom(tf.TensorShape([]).as_proto())
    for size in shape:
        request.inputs["features"].tensor_shape.dim.add(size=size)
    status, message = caller.failure(caller.prediction.Predict, request)
    assert status == "INVALID_ARGUMENT" and ("--max_request" in message or "dimensions" in message)


def test_too_many_bytes_and_bytes_that_are_no_request(caller):
    send = caller.channel.unary_unary("/tensorflow.serving.PredictionService/Predict")
    assert caller.failure(send, bytes(10**6 + 1))[0] == "RESOURCE_EXHAUSTED"
    assert caller.failure(send, bytes(10**7), compression=grpc.Compression.Gzip)[0] == "RESOURCE_EXHAUSTED"
    assert caller.failure(send, b"\xff\xff")[0] == "INVALID_ARGUMENT"


@pytest.mark.parametrize("rows", [0, 3000])
def test_no_rows_and_more_rows_than_a_batch(caller, rows):
    x = np.random.default_rng(0).normal(size=(rows, 3)).astype(np.float32)
    probabilities = tf.make_ndarray(caller.predict("abc", features=x).outputs["probabilities"])
    np.testing.assert_allclose(probabilities, softmax(x, axis=1), rtol=1e-5)


def test_concurrent_callers_get_their_own_answers_among_bad_requests(caller):
    def ask(number):
        row = [number / 100, 0.0, 1.0]
        request = ClassificationRequest(
            model_spec={"name": "abc", "signature_name": "classify"},
            input=listed(example(features=row if number % 5 else row[:2])),
        )
        if number % 5 == 0:
            return caller.failure(caller.prediction.Classify, request)[0] == "INVALID_ARGUMENT"
        scores = [entry.score for entry in caller.prediction.Classify(request).result.classifications[0].classes]
        return np.allclose(scores, softmax(row))

    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(ask, range(300)))


def test_a_foreign_model_is_neither_batched_nor_split(caller):
    def ask(number):
        x = np.arange(2001 if number == 0 else 3, dtype=np.float32) + 100 * number
        return np.allclose(caller.predict("foreign", x=x).outputs["y"].float_val, x - x.mean())

    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(ask, range(100)))


def test_a_foreign_model_is_batched_when_asked(start, publish, tmp_path):
    publish("foreign", tmp_path / "1")
    (tmp_path / "batching").write_text("max_batch_size { value: 2 }")
    options = {"batching_parameters_file": str(tmp_path / "batching"), "enable_serialization_as_tensor_content": True}
    _, caller = start(tmp_path, "m", enable_batching=True, **options)
    content = caller.predict("m", x=[0, 2, 10, 14]).outputs["y"].tensor_content
    assert np.frombuffer(content, np.float32).tolist() == [-1, 1, -2, 2]


def test_shapes_are_left_to_the_graph(caller):
    assert caller.predict("foreign", {"signature_name": "total"}, x=[1, 2]).outputs["sum"].float_val == [3]


def test_a_tensorflow_1_model_with_a_default_input(start, tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x, shift = v1.placeholder(tf.float32), v1.placeholder(tf.float32)
        y = x * v1.get_variable("w", initializer=3.0, use_resource=False) + shift
        session.run(v1.global_variables_initializer())
        signature = v1.saved_model.predict_signature_def({"x": x, "shift": shift}, {"y": y, "again": y})
        signature.defaults["shift"].CopyFrom(tf.make_tensor_proto(1.0))
        builder = v1.saved_model.Builder(str(tmp_path / "1"))
        builder.add_meta_graph_and_variables(session, ["serve", "cpu"], {"serving_default": signature})
        builder.save()
    _, caller = start(tmp_path, "m", saved_model_tags="serve,cpu")
    assert caller.predict("m", x=[2]).outputs["again"].float_val == [7]
    assert caller.predict("m", x=[2], shift=[10]).outputs["y"].float_val == [16]


def test_classify(caller):
    request = ClassificationRequest(
        model_spec={"name": "abc", "signature_name": "classify"}, input=listed(example(features=ROW[0]))
    )
    [row] = caller.prediction.Classify(request).result.classifications
    assert {entry.label: entry.score for entry in row.classes} == pytest.approx(
        dict(zip("abc", softmax(ROW[0]), strict=True))
    )


def test_regress_takes_what_an_example_lacks_from_the_context(caller):
    examples = {"example_list_with_context": {"examples": [example(x=[2]), {}], "context": example(x=[8])}}
    request = RegressionRequest(model_spec={"name": "foreign", "signature_name": "regress"}, input=examples)
    assert [row.value for row in caller.prediction.Regress(request).result.regressions] == [1, 4]


@pytest.mark.parametrize(
    ("signature", "examples"),
    [
        ("nope", listed(example(x=[1]))),
        ("serving_default", listed(example(x=[1]))),
        ("regress", listed()),
        ("scores", listed()),
        ("scores", {"example_list_with_context": {"examples": [{}] * 1000, "context": example(x=[1], y=[0] * 1000)}}),
    ],
)
def test_classify_and_regress_faults(caller, signature, examples):
    fields = {"model_spec": {"name": "foreign", "signature_name": signature}, "input": examples}
    assert caller.failure(caller.prediction.Classify, ClassificationRequest(**fields))[0] == "INVALID_ARGUMENT"
    assert caller.failure(caller.prediction.Regress, RegressionRequest(**fields))[0] == "INVALID_ARGUMENT"


def multi(*tasks):
    tasks = [{"model_spec": {"name": name, "signature_name": key}, "method_name": call} for name, key, call in tasks]
    return MultiInferenceRequest(tasks=tasks, input=listed(example(x=[4])))


def test_multi_inference(caller):
    request = multi(("foreign", "regress", REGRESS), ("foreign", "scores", CLASSIFY))
    first, second = caller.prediction.MultiInference(request).results
    assert (first.model_spec.signature_name, first.regression_result.regressions[0].value) == ("regress", 2)
    classes = second.classification_result.classifications[0].classes
    assert [(entry.label, entry.score) for entry in classes] == [("", 4), ("", 8)]


@pytest.mark.parametrize(
    ("tasks", "code"),
    [
        ([], "INVALID_ARGUMENT"),
        ([("foreign", "regress", REGRESS), ("abc", "scores", CLASSIFY)], "INVALID_ARGUMENT"),
        ([("foreign", "regress", REGRESS)] * 2, "INVALID_ARGUMENT"),
        ([("foreign", "nope", REGRESS)], "INVALID_ARGUMENT"),
        ([("foreign", "regress", "tensorflow/serving/predict")], "UNIMPLEMENTED"),
    ],
)
def test_multi_inference_faults(caller, tasks, code):
    assert caller.failure(caller.prediction.MultiInference, multi(*tasks))[0] == code


def test_metadata(caller):
    request, signatures = GetModelMetadataRequest(model_spec={"name": "abc"}), SignatureDefMap()
    assert caller.failure(caller.prediction.GetModelMetadata, request)[0] == "INVALID_ARGUMENT"
    request.metadata_field.append("signature_def")
    assert caller.prediction.GetModelMetadata(request).metadata["signature_def"].Unpack(signatures)
    assert set(signatures.signature_def) == {"serving_default", "classify", "describe", "__saved_model_init_op"}


def test_status(caller):
    def states(**spec):
        reply = caller.models.GetModelStatus(GetModelStatusRequest(model_spec=spec or None))
        return {status.version: status.state for status in reply.model_version_status}

    assert states(name="abc", version_label="ignored") == dict.fromkeys([1, 2], ModelVersionStatus.AVAILABLE)
    assert list(states(name="abc", version={"value": 1})) == [1]
    assert caller.failure(states, name="abc", version={"value": 3})[0] == "NOT_FOUND"
    assert caller.failure(states, name="nope")[0] == "NOT_FOUND"
    assert caller.failure(states)[0] == "INVALID_ARGUMENT"


def test_remote_reload_is_off_by_default(caller):
    request = ReloadConfigRequest(config={"model_config_list": {}})
    assert caller.failure(caller.models.HandleReloadConfigRequest, request)[0] == "PERMISSION_DENIED"
    assert caller.predict("abc", features=ROW).outputs


@pytest.mark.parametrize("name", ["", "ModelService", "PredictionService", "tensorflow.serving.PredictionService"])
def test_health(caller, name):
    reply = health_pb2_grpc.HealthStub(caller.channel).Check(health_pb2.HealthCheckRequest(service=name))
    assert reply.status == reply.SERVING


def test_reflection(caller):
    name, ask = "tensorflow.serving.PredictionService", reflection_pb2.ServerReflectionRequest
    requests = iter([ask(list_services=""), ask(file_containing_symbol=name)])
    services, files = reflection_pb2_grpc.ServerReflectionStub(caller.channel).ServerReflectionInfo(requests)
    assert name in [service.name for service in services.list_services_response.service]
    assert b"MultiInference" in files.file_descriptor_response.file_descriptor_proto[0]
