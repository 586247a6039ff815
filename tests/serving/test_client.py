import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from grpc import StatusCode
from scipy.special import softmax

from bbtf.data.rows import Rows
from bbtf.errors import InputError
from bbtf.serving import Client
from bbtf.serving.client import ModelChangedError
from bbtf.serving.models.servable import Servable
from bbtf.serving.status import ServingError

X = np.random.default_rng(0).normal(size=(50, 3))


def client_of(server, name, **settings):
    return Client(f"127.0.0.1:{server.port}", name, **settings)


@pytest.fixture
def requests(monkeypatch):
    """The rows of each prediction that reaches a model, and a list of codes to fail the next ones with."""
    rows, faults, run = [], [], Servable.run

    def counted(self, api, signature, inputs, *args):
        if signature.name == "serving_default":
            rows.append(len(inputs["features"]))
            if faults:
                raise ServingError(faults.pop(), "as planned")
        return run(self, api, signature, inputs, *args)

    monkeypatch.setattr(Servable, "run", counted)
    return rows, faults


def test_arrays_are_split_and_answered_in_order(server, requests):
    client = client_of(server, "abc", batch_rows=20)
    np.testing.assert_allclose(client.predict_proba(X), softmax(X, axis=1), rtol=1e-5)
    assert sorted(requests[0]) == [10, 20, 20]
    assert client.predict(X).tolist() == [client.classes[index] for index in X.argmax(1)]
    assert client.answer(Rows(X))[0].tolist() == X.argmax(1).tolist()
    assert client.answer(Rows(X[:0]))[1].shape == (0, 3)


def test_a_frames_columns_are_matched_by_name(server):
    frame = pd.DataFrame({"Paint color": ["blue", "red", None], "z": [5, 5, 0], "y": [0, 0, 5], "x": [0, 0, 0]})
    assert client_of(server, "color").predict(frame).tolist() == ["c", "a", "b"]


def test_long_texts_make_smaller_requests(server, requests, monkeypatch):
    monkeypatch.setattr("bbtf.serving.client.REQUEST_BYTES", 1000)
    rows = Rows(X[:4], {"color": pd.Categorical(["x" * 400] * 4)})
    np.testing.assert_allclose(client_of(server, "color").answer(rows)[1], softmax(X[:4], axis=1), rtol=1e-5)
    assert requests[0] == [2, 2]


def test_only_a_busy_or_stopping_server_is_asked_again(server, requests):
    client, (rows, faults) = client_of(server, "abc", retries=1), requests
    faults += [StatusCode.UNAVAILABLE]
    assert (len(client.predict(X)), len(rows)) == (50, 2)
    for codes, error in [
        ([StatusCode.UNAVAILABLE, StatusCode.CANCELLED], ConnectionError),
        ([StatusCode.INTERNAL], ConnectionError),
        ([StatusCode.DEADLINE_EXCEEDED], TimeoutError),
        ([StatusCode.INVALID_ARGUMENT], InputError),
    ]:
        rows[:], faults[:] = [], codes
        with pytest.raises(error):
            client.predict(X)
        assert len(rows) == len(codes)


@pytest.mark.parametrize(("name", "text"), [("nope", "not found"), ("foreign", "not exported by bbtf"), ("abc", "2")])
def test_bad_input(server, name, text):
    with pytest.raises(InputError, match=text):
        client_of(server, name).predict(X[:, :2])


def test_a_server_that_has_gone_is_a_connection_error(start, publish, tmp_path):
    publish("abc", tmp_path / "1")
    server, _ = start(tmp_path, "m")
    server.stop()
    with pytest.raises(ConnectionError, match=f"127.0.0.1:{server.port}"):
        client_of(server, "m", retries=0).predict(X)


def test_a_new_version_with_other_columns_or_classes_is_never_mistaken_for_the_old(start, publish, tmp_path):
    publish("abc", tmp_path / "1")
    server, _ = start(tmp_path, "m")
    client, midway = client_of(server, "m"), client_of(server, "m")
    assert client.classes == midway.classes == ("a", "b", "c")
    graph = publish("abc", tmp_path / "2") / "saved_model.pb"
    graph.write_bytes(graph.read_bytes().replace(b'["a", "b", "c"]', b'["c", "b", "a"]'))
    server.poll(), server.poll()
    with pytest.raises(ModelChangedError):
        midway.answer(Rows(X))
    shutil.rmtree(tmp_path / "2")
    publish("pq", tmp_path / "3")
    server.poll(), server.poll()
    assert (client.predict(np.float32([[0, 1]])).tolist(), client.classes) == (["q"], ("p", "q"))


@pytest.mark.parametrize("url", ["http://h:1/m", "grpc://h/m", "grpc://h:1", "grpc://h:x/m", "grpc://h:1/m?nope=1"])
def test_bad_urls(url):
    with pytest.raises(InputError, match="HOST:PORT/NAME"):
        Client.from_url(url)


def test_a_url_may_choose_the_version(server):
    assert Client.from_url(f"grpc://127.0.0.1:{server.port}/abc?label=stable")._describe().version == 1
    with pytest.raises(InputError, match="version 9"):
        Client.from_url(f"grpc://127.0.0.1:{server.port}/abc?version=9").predict(X)


def test_the_client_does_not_import_tensorflow(server):
    code = (
        f"import sys, numpy, bbtf; client = bbtf.serving.Client('127.0.0.1:{server.port}', 'abc');"
        "print(*client.predict(numpy.eye(3)), 'tensorflow' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=120) == "a b c False\n"
