"""Ports, TLS, overload, draining, and the command line."""

import datetime
import json
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from bbtf.cli import build_parser
from bbtf.cli.serve import read_options
from bbtf.errors import InputError
from bbtf.serving import Client
from bbtf.serving.models.saved_model import SavedModel

ROW = [[0, 2, 1]]


@pytest.fixture
def base(tmp_path, publish):
    return publish("abc", tmp_path / "m/1").parent


def parse(*flags):
    return read_options(build_parser().parse_args(["serve", "--model_base_path=m", *flags]))


def post(port):
    body = json.dumps({"inputs": ROW}).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return opener.open(f"http://127.0.0.1:{port}/v1/models/m:predict", body, timeout=60).status
    except urllib.error.HTTPError as error:
        return error.code


def test_flags_in_upstreams_spelling_and_safe_defaults():
    options = parse("--port=9000", "--enable_batching", "--enable_model_warmup=false", "--model_name", "x")
    assert (options.port, options.enable_batching, options.enable_model_warmup) == (9000, True, False)
    assert (options.host, options.rest_api_port, options.enable_remote_config_reload) == ("127.0.0.1", 0, False)


def test_an_unsupported_flag_is_refused_by_name(capsys):
    with pytest.raises(SystemExit, match="2"):
        parse("--enable_profiler=true")
    assert "--enable_profiler" in capsys.readouterr().err


@pytest.mark.parametrize("flag", ["--port=70000", "--host="])
def test_bad_values_are_refused_by_name(flag):
    with pytest.raises(InputError, match=flag.partition("=")[0]):
        parse(flag)


def test_a_port_in_use_is_an_error(server, start, base):
    with pytest.raises(InputError, match=f"127.0.0.1:{server.port}: it is in use"):
        start(base, port=server.port)
    with pytest.raises(InputError, match=f"127.0.0.1:{server.rest_api_port}: it is in use"):
        start(base, rest_api_port=server.rest_api_port)


def test_a_unix_socket(start, base):
    with tempfile.TemporaryDirectory() as folder:  # pytest's paths are too long for a socket.
        assert start(base, "m", grpc_socket_path=f"{folder}/s")[0].port == 0
        with pytest.raises(InputError, match="in use"):
            start(base, "m", grpc_socket_path=f"{folder}/s")
        assert Client(f"unix:{folder}/s", "m").classes == ("a", "b", "c")


def certify(folder, name):
    """A self-signed certificate for localhost, and its key."""
    key, subject = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
    pem, paths = serialization.Encoding.PEM, (folder / f"{name}.crt", folder / f"{name}.key")
    paths[0].write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    paths[1].write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    return paths


def test_tls_with_client_certificates(start, base, tmp_path):
    (ca, server_key), (cert, key), stranger = (certify(tmp_path, name) for name in ("server", "client", "stranger"))
    fields = {"server_key": server_key, "server_cert": ca, "custom_ca": cert}
    text = "".join(f"{name}: {json.dumps(path.read_text())}\n" for name, path in fields.items())
    (tmp_path / "ssl").write_text(text + "client_verify: true")
    address = f"localhost:{start(base, 'm', ssl_config_file=str(tmp_path / 'ssl'))[0].port}"
    assert Client.from_url(f"grpcs://{address}/m?ca={ca}&cert={cert}&key={key}").classes == ("a", "b", "c")
    for settings in ({}, {"ca": ca}, {"ca": ca, "cert": stranger[0], "key": stranger[1]}, {"cert": cert, "key": key}):
        with Client(address, "m", retries=0, **settings) as client, pytest.raises(ConnectionError):
            client.predict(np.float32(ROW))


@pytest.fixture
def hold(monkeypatch):
    """Gives a semaphore that counts the runs that have begun, and an event that lets them go on."""
    begun, go, run = threading.Semaphore(0), threading.Event(), SavedModel.run

    def held(*args):
        begun.release()
        assert go.wait(60)
        return run(*args)

    monkeypatch.setattr(SavedModel, "run", held)
    yield begun, go
    go.set()


def test_overload_gets_unavailable_and_passes(start, base, hold):
    (begun, go), (server, caller) = hold, start(base, "m", grpc_max_threads=1, rest_api_port=-1)
    first = caller.prediction.Predict.future(caller.request("m", features=ROW))
    assert begun.acquire(timeout=60)
    assert caller.failure(caller.predict, "m", features=ROW)[0] == "UNAVAILABLE"
    assert post(server.rest_api_port) == 503
    go.set()
    assert first.result().outputs["label"].string_val == [b"b"]
    assert post(server.rest_api_port) == 200


def test_a_request_whose_deadline_passes_in_the_queue_is_not_run(start, base, hold):
    (begun, go), (server, caller) = hold, start(base, "m", rest_api_port=-1, rest_api_timeout_in_ms=300)
    request = caller.request("m", features=ROW)
    first = caller.prediction.Predict.future(request)
    assert begun.acquire(timeout=60)
    assert caller.failure(caller.prediction.Predict, request, timeout=0.05)[0] == "DEADLINE_EXCEEDED"
    assert post(server.rest_api_port) == 504
    go.set()
    assert first.result().outputs
    server.stop()
    assert not begun.acquire(blocking=False)


def test_callers_who_give_up_or_send_nothing_give_their_places_back(start, base):
    server, caller = start(base, "m", grpc_max_threads=4)
    send, silence = caller.channel.stream_unary("/tensorflow.serving.PredictionService/Predict"), threading.Event()
    assert caller.failure(send, iter([]))[0] != "OK"
    assert caller.failure(send, iter(lambda: silence.wait(60), True), timeout=0.05)[0] == "DEADLINE_EXCEEDED"
    silence.set()
    for _ in range(50):
        caller.prediction.Predict.future(caller.request("m", features=ROW)).cancel()
    server.stop()
    assert all(server._service._slots.acquire(timeout=60) for _ in range(4))


def test_stopping_finishes_the_requests_in_progress_and_refuses_new_ones(start, base, hold):
    (begun, go), (server, caller) = hold, start(base, "m", rest_api_port=-1, enable_batching=False)

    def is_closed(port):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) != 0

    with ThreadPoolExecutor(3) as pool:
        over_grpc, over_rest = pool.submit(caller.predict, "m", features=ROW), pool.submit(post, server.rest_api_port)
        assert begun.acquire(timeout=60) and begun.acquire(timeout=60)
        stopped = pool.submit(server.stop)
        assert any(
            (is_closed(server.port) and is_closed(server.rest_api_port)) or time.sleep(0.01) for _ in range(3000)
        )
        assert not stopped.done()
        go.set()
    assert (over_grpc.result().outputs["label"].string_val, over_rest.result()) == ([b"b"], 200)


def test_a_caller_who_stalls_does_not_keep_the_server_from_stopping(start, base):
    server, caller = start(base, "m", grpc_max_threads=1, drain_seconds=0.05)
    send, silence = caller.channel.stream_unary("/tensorflow.serving.PredictionService/Predict"), threading.Event()
    stalled = send.future(iter(lambda: silence.wait(60), True))
    assert caller.predict("m", features=ROW).outputs
    server.stop()
    assert stalled.exception(60)
    silence.set()


def test_the_command_waits_for_a_base_path_serves_it_and_ends_on_sigterm(publish, connect, tmp_path):
    flags = [f"--model_base_path={tmp_path}/m", "--port=0", "--file_system_poll_wait_seconds=0.05"]
    command = [sys.executable, "-m", "bbtf", "serve", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr.readline().startswith("Waiting for a first version")
            publish("abc", tmp_path / "new/1").parent.rename(tmp_path / "m")
            banner, _, port = process.stdout.readline().partition(":")
            assert banner == "gRPC on 127.0.0.1"
            caller = connect(int(port))
            assert caller.predict("default", features=ROW).outputs["label"].string_val == [b"b"]
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 0
            assert process.stderr.read() == "Model 'default' serves versions [1]\nFinishing the requests in progress\n"
            with pytest.raises(grpc.RpcError):
                caller.predict("default", features=ROW)
        finally:
            process.kill()
