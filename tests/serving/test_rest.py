import base64
import gzip
import http.client
import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families
from tensorflow_serving.apis.input_pb2 import Input

from bbtf.serving.protocol import rest_json


def send(server, path, body=None, method=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.rest_api_port, timeout=60)
    body = json.dumps(body).encode() if isinstance(body, dict) else body
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request(method or ("GET" if body is None else "POST"), path, body, headers)
    with connection.getresponse() as reply:
        return reply.status, reply.read().decode(), reply.headers


def ask(server, path, body=None, **headers):
    status, text, _ = send(server, f"/v1/models/{path}", body, **headers)
    return status, json.loads(text)


@pytest.mark.parametrize(
    ("path", "body", "expected"),
    [
        ("foreign:predict", {"instances": [1, 3.0]}, {"predictions": [-1, 1]}),
        ("foreign/versions/7:predict", {"instances": [{"x": 0.1}, {"x": -0.1}]}, {"predictions": [0.1, -0.1]}),
        ("f%6Freign%3Apredict", {"inputs": [1, 3]}, {"outputs": [-1, 1]}),
        ("foreign:predict", {"inputs": {"x": [1, 3], "ignored": None}}, {"outputs": [-1, 1]}),
        ("foreign:predict", {"signature_name": "count", "instances": [1]}, {"predictions": [2]}),
        (
            "foreign:predict",
            {"signature_name": "total", "inputs": [[1], [math.inf]]},
            {"outputs": {"sum": math.inf, "same": [[1], [math.inf]]}},
        ),
        (
            "foreign:predict",
            {"signature_name": "text", "instances": ["é", {"b64": "aGk="}]},
            {
                "predictions": [
                    {"text": "é", "text_bytes": {"b64": "w6k="}},
                    {"text": "hi", "text_bytes": {"b64": "aGk="}},
                ]
            },
        ),
        (
            "abc/labels/stable:predict",
            {"instances": [[0, 1000, 0]]},
            {"predictions": [{"label": "b", "probabilities": [0, 1, 0]}]},
        ),
        (
            "color:predict",
            {"instances": [{"features": [0, -1000, -1000], "color": "red"}]},
            {"predictions": [{"label": "a", "probabilities": [1, 0, 0]}]},
        ),
        (
            "abc:classify",
            {"signature_name": "classify", "examples": [{"features": [0.0, 1000.0, 0.0]}]},
            {"results": [[["a", 0], ["b", 1], ["c", 0]]]},
        ),
        (
            "foreign:regress",
            {"signature_name": "regress", "context": {"x": 0.2}, "examples": [{}, {"x": 4.0}]},
            {"results": [0.1, 2]},
        ),
    ],
)
def test_inference(server, path, body, expected):
    assert ask(server, path, body) == (200, expected)


@pytest.mark.parametrize(
    ("path", "body", "status", "text"),
    [
        ("", None, 400, "Malformed"),
        ("abc:predict", None, 400, "Malformed"),
        ("nope", None, 404, "nope"),
        ("abc/versions/9:predict", {"instances": [[1, 2, 3]]}, 404, "Servable"),
        ("abc:predict", b"{", 400, "not JSON"),
        ("abc:predict", b"\xff", 400, "not JSON"),
        ("abc:predict", b"[]", 400, "JSON object"),
        ("abc:predict", b"[" * 50_000, 400, "recursion limit"),
        ("abc:predict", b"[" + b"0," * 100_000 + b"0]", 400, "values"),
        ("abc:predict", {"instances": [[1, 2, 3]], "inputs": [[1, 2, 3]]}, 400, "exactly one"),
        ("abc:predict", {"instances": []}, 400, "at least one"),
        ("abc:predict", {"instances": [[1, 2, 3]], "signature_name": "nope"}, 400, "nope"),
        ("abc:predict", {"instances": [[1, 2]]}, 400, "each with 3 values, but a row has 2 values"),
        ("abc:predict", {"instances": [[1, 2, 3], [1]]}, 400, "differing lengths"),
        ("foreign:predict", {"instances": [1, None]}, 400, "not null"),
        ("abc:predict", {"instances": [{"a": 1}]}, 400, 'by position, as in {"signature_name": "serving_default"'),
        ("abc:predict", {"instances": [{"features": [1, 2, 3]}, [1, 2, 3]]}, 400, "instance 1"),
        ("abc:predict", {"instances": [[1, "2", 3]]}, 400, 'not "2"'),
        ("abc:predict", {"instances": [[1, True, 3]]}, 400, "not true"),
        ("abc:predict", {"instances": [[1, 10**400, 3]]}, 400, "range"),
        ("color:predict", {"instances": [[1, 2, 3]]}, 400, "color"),
        ("color:predict", {"inputs": {"features": [[1, 2, 3]], "color": ["a", "b"]}}, 400, "number of rows"),
        ("foreign:predict", {"instances": [0] * 10_001}, 400, "max_request_rows"),
        ("foreign:predict", {"signature_name": "count", "instances": [1.0]}, 400, "int32"),
        ("foreign:predict", {"signature_name": "count", "instances": [2**31]}, 400, "range"),
        ("foreign:predict", {"signature_name": "total", "instances": [[1]]}, 400, "number of rows"),
        ("foreign:predict", {"signature_name": "text", "instances": [{"b64": "!"}]}, 400, "b64"),
        ("foreign:predict", {"signature_name": "text", "instances": ["\ud800"]}, 400, "not JSON"),
        ("foreign:predict", {"signature_name": "narrow", "inputs": [1]}, 501, "float16"),
        ("foreign:predict", {"signature_name": "narrow", "instances": [1]}, 400, "float16"),
        ("foreign:regress", {"signature_name": "regress", "examples": [{"x": 2}]}, 400, "x"),
        ("foreign:regress", {"signature_name": "regress", "examples": [{"x": [2, 2.5]}]}, 400, "all decimals"),
        ("foreign:regress", {"signature_name": "regress", "examples": []}, 400, "no examples"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults(server, path, body, status, text):
    code, reply = ask(server, path, body)
    assert code == status and list(reply) == ["error"] and text in reply["error"]


def test_a_byte_order_mark_is_skipped(server):
    assert ask(server, "foreign:predict", b'\xef\xbb\xbf{"inputs": [1, 3]}') == (200, {"outputs": [-1, 1]})


@given(st.text(max_size=100), st.booleans())
def test_base64_may_be_wrapped_and_unpadded(server, text, padded):
    coded = base64.encodebytes(text.encode()).decode()
    body = {"signature_name": "text", "inputs": [{"b64": coded if padded else coded.replace("=", "")}]}
    assert ask(server, "foreign:predict", body)[1]["outputs"]["text"] == [text]


def test_booleans_in_examples_are_integers():
    rest_json.read_examples({"examples": [{"x": [True, 2, False]}]}, given := Input(), is_bbtf=False)
    assert given.example_list_with_context.examples[0].features.feature["x"].int64_list.value == [1, 2, 0]


@given(st.lists(st.floats(width=32)))
def test_floats_are_written_in_their_shortest_exact_form(values):
    array = np.float32(values)
    written = json.loads(rest_json.dump({"x": rest_json.write_tensor("x", array)}))["x"]
    np.testing.assert_array_equal(written, [float(str(value)) for value in array])


def test_a_timeout_of_zero_is_no_deadline(start, publish, tmp_path):
    publish("abc", tmp_path / "1")
    server, _ = start(tmp_path, "m", rest_api_port=-1, rest_api_timeout_in_ms=0)
    assert ask(server, "m:predict", {"instances": [[0, 1, 0]]})[1]["predictions"][0]["label"] == "b"


def test_status_and_metadata(server):
    status = {"version": "7", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    assert ask(server, "foreign") == (200, {"model_version_status": [status]})
    _, reply = ask(server, "abc/metadata")
    assert reply["model_spec"] == {"name": "abc", "signature_name": "", "version": "2"}
    features = reply["metadata"]["signature_def"]["signature_def"]["serving_default"]["inputs"]["features"]
    assert [dim["size"] for dim in features["tensor_shape"]["dim"]] == ["-1", "3"]


def test_gzip_and_size_limits(server):
    def post(body, **headers):
        return str(ask(server, "foreign:predict", body, **headers))

    packed = gzip.compress(b'{"inputs": [1, 3]}')
    assert "[-1.0, 1.0]" in post(packed, Content_Encoding="gzip")
    assert "broke off" in post(packed[:-5], Content_Encoding="gzip")
    assert "unpacked body is larger" in post(gzip.compress(bytes(10**7)), Content_Encoding="gzip")
    assert "body is larger" in post(b"", Content_Length=str(10**12))
    assert "body is larger" in post(iter([bytes(10**6), b" "]))


def test_metrics_count_requests_and_never_hold_names_that_callers_made_up(server):
    def read():
        families = text_string_to_metric_families(send(server, "/monitoring/prometheus/metrics")[1])
        return {(s.name, *sorted(s.labels.values())): s.value for family in families for s in family.samples}

    before = read()
    ask(server, "foreign:predict", {"inputs": [1]})
    ask(server, "made-up")
    after = read()
    for key in (
        (":tensorflow:serving:request_count", "OK", "foreign"),
        (":tensorflow:serving:request_count", "", "NOT_FOUND"),
        (":tensorflow:serving:request_latency_count", "REST", "foreign", "predict"),
        (":tensorflow:serving:runtime_latency_count", "Predict", "TF1", "foreign"),
    ):
        assert after[key] == before.get(key, 0) + 1
    assert (":tensorflow:serving:runtime_latency_bucket", "32.4", "Predict", "TF1", "foreign") in after
    assert "made-up" not in str(after)


def test_cors_is_off_unless_asked_for_and_metrics_can_be_turned_off(server, start, publish, tmp_path):
    assert "Access-Control-Allow-Origin" not in send(server, "/v1/models/abc")[2]
    publish("abc", tmp_path / "1")
    (off := tmp_path / "monitoring").write_text("prometheus_config { enable: false }")
    other, _ = start(tmp_path, rest_api_port=-1, rest_api_enable_cors_support=True, monitoring_config_file=str(off))
    status, _, headers = send(other, "/v1/models/default:predict", method="OPTIONS")
    assert (status, headers["Access-Control-Allow-Origin"]) == (200, "*")
    assert send(other, "/monitoring/prometheus/metrics")[0] == 404


def test_a_body_that_never_comes_runs_into_the_deadline(start, publish, tmp_path):
    publish("abc", tmp_path / "1")
    server, _ = start(tmp_path, "m", rest_api_port=-1, rest_api_timeout_in_ms=20, drain_seconds=0.1)
    assert ask(server, "m:predict", b"", Content_Length="10")[0] == 504
