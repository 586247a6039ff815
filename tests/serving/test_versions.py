import gc
import shutil
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import tensorflow as tf
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_management_pb2 import ReloadConfigRequest
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from bbtf.errors import InputError
from bbtf.serving.models.saved_model import WARMUP_FILE

ROW = [[0, 2, 1]]


def settle(server):
    server.poll()
    server.poll()


def answering(caller, name="m", **spec):
    return caller.predict(name, spec, features=ROW).model_spec.version.value


def states(caller):
    statuses = caller.models.GetModelStatus(GetModelStatusRequest(model_spec={"name": "m"})).model_version_status
    return {s.version: "FAILED" if s.status.error_code else ModelVersionStatus.State.Name(s.state) for s in statuses}


@pytest.fixture
def base(tmp_path, publish):
    return publish("abc", tmp_path / "m/1").parent


def test_versions_take_over_under_load_with_no_failed_request(start, publish, base):
    _, caller = start(base, "m", file_system_poll_wait_seconds=0.02)
    done = threading.Event()

    def keep_asking():
        seen = []
        while not done.wait(0.002):
            seen.append(answering(caller))
        return seen

    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(keep_asking) for _ in range(4)]
        try:
            for version in (2, 3, 4):
                publish("abc", base / "new").rename(base / str(version))
                assert any(answering(caller) == version or time.sleep(0.02) for _ in range(3000))
        finally:
            done.set()
    assert all(future.result() and future.result() == sorted(future.result()) for future in futures)
    assert states(caller) == {4: "AVAILABLE", 3: "END", 2: "END", 1: "END"}


def test_a_half_copied_version_never_displaces_a_good_one_and_is_picked_up_once_whole(start, runs, base):
    server, caller = start(base, "m", max_num_load_retries=0)
    source, target = runs["abc"] / "saved_model", base / "2"
    (target / "variables").mkdir(parents=True)
    for name in ("saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"):
        content = (source / name).read_bytes()
        for part in (content[:20], content):
            settle(server)
            assert (answering(caller), states(caller)) == (1, {2: "FAILED", 1: "AVAILABLE"})
            (target / name).write_bytes(part)
    server.poll()
    assert answering(caller) == 1
    server.poll()
    assert (answering(caller), states(caller)) == (2, {2: "AVAILABLE", 1: "END"})


def write_warmup(version_path, caller, row):
    (version_path / WARMUP_FILE).parent.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(version_path / WARMUP_FILE)) as writer:
        writer.write(PredictionLog(predict_log={"request": caller.request("m", features=row)}).SerializeToString())


def test_a_failing_or_damaged_warmup_fails_the_load(start, publish, base):
    server, caller = start(base, "m")
    write_warmup(publish("abc", base / "2"), caller, ROW)
    write_warmup(publish("abc", base / "3"), caller, [[1]])
    write_warmup(publish("abc", base / "4"), caller, ROW)
    (base / "4" / WARMUP_FILE).write_bytes((base / "4" / WARMUP_FILE).read_bytes()[:-9])
    settle(server)
    assert states(caller) == {4: "FAILED", 3: "FAILED", 2: "AVAILABLE", 1: "END"}
    assert answering(start(base, "m")[1]) == 2
    assert answering(start(base, "m", enable_model_warmup=False)[1]) == 4


@pytest.mark.parametrize("fault", ["no saved value", "calls back into Python"])
def test_a_model_that_loads_but_could_never_answer_is_refused(start, tmp_path, fault):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32)
        if fault == "no saved value":
            y = x * v1.Variable(1.0, collections=[], use_resource=True)
        else:
            y = tf.numpy_function(abs, [x], tf.float32)
        v1.saved_model.simple_save(session, str(tmp_path / "1"), {"x": x}, {"y": y})
    with pytest.raises(InputError, match=fault):
        start(tmp_path)


def test_failed_loads_are_retried_a_limited_number_of_times(start, base, caplog, monkeypatch):
    monkeypatch.setattr("bbtf.serving.models.versions.log.handlers", [caplog.handler])
    monkeypatch.setattr("bbtf.serving.models.versions.log.propagate", False)
    (base / "2").mkdir()
    server, _ = start(base, "m", max_num_load_retries=2, load_retry_interval_micros=0)
    for _ in range(5):
        server.poll()
    assert caplog.text.count("can't be loaded") == 3


def test_removing_folders(start, publish, base):
    publish("abc", base / "2")
    server, caller = start(base, "m")
    unloaded = weakref.ref(server._service.registry.find(ModelSpec(name="m")).model._session.graph)
    shutil.rmtree(base / "2")
    settle(server)
    assert answering(caller) == 1
    gc.collect()
    assert unloaded() is None
    shutil.rmtree(base)
    settle(server)
    assert answering(caller) == 1
    base.mkdir()
    settle(server)
    assert caller.failure(answering, caller)[0] == "NOT_FOUND"


def test_a_server_with_nothing_to_serve_does_not_start(start, runs, tmp_path):
    for path, text in ((tmp_path / "nope", "not a folder"), (tmp_path, "no version"), (runs["abc"], "bbtf export")):
        with pytest.raises(InputError, match=text):
            start(path)


def reload(caller, *entries):
    entries = [{"model_platform": "tensorflow", **entry} for entry in entries]
    return caller.models.HandleReloadConfigRequest(
        ReloadConfigRequest(config={"model_config_list": {"config": entries}})
    )


def test_reload_policies_and_labels(start, publish, base):
    publish("abc", base / "2")
    publish("abc", base / "3")
    _, caller = start(base, "m", enable_remote_config_reload=True)
    entry = {"name": "m", "base_path": str(base)}
    reload(caller, {**entry, "model_version_policy": {"latest": {"num_versions": 2}}}, {**entry, "name": "other"})
    assert (states(caller), answering(caller, "other")) == ({3: "AVAILABLE", 2: "AVAILABLE"}, 3)
    reload(caller, {**entry, "model_version_policy": {"specific": {"versions": [1, 9]}}, "version_labels": {"old": 1}})
    assert (states(caller), answering(caller, version_label="old")) == ({3: "END", 2: "END", 1: "AVAILABLE"}, 1)
    assert caller.failure(answering, caller, "other")[0] == "NOT_FOUND"


@pytest.mark.parametrize("removed", ["m/1", "m"])
def test_a_model_whose_folder_has_gone_does_not_block_a_reload(start, publish, base, tmp_path, removed):
    server, caller = start(base, "m", enable_remote_config_reload=True)
    shutil.rmtree(tmp_path / removed)
    settle(server)
    other = publish("abc", tmp_path / "other/4").parent
    reload(caller, {"name": "m", "base_path": str(base)}, {"name": "other", "base_path": str(other)})
    assert answering(caller, "other") == 4


def test_a_version_that_the_policy_excludes_stops_serving(start, publish, base, caplog):
    server, caller = start(base, "m", enable_remote_config_reload=True)
    entry = {"name": "m", "base_path": str(base)}
    (base / "2").mkdir()
    broken = {**entry, "model_version_policy": {"specific": {"versions": [2]}}}
    assert (caller.failure(reload, caller, broken)[0], answering(caller)) == ("UNKNOWN", 1)
    reload(caller, {**entry, "model_version_policy": {"specific": {"versions": [9]}}})
    assert (caller.failure(answering, caller)[0], states(caller)[1]) == ("NOT_FOUND", "END")
    assert "can't serve version 9" in caplog.text
    publish("abc", base / "9")
    settle(server)
    assert answering(caller) == 9


def test_corrupt_weights_are_named_as_the_fault(start, base):
    weights = base / "1/variables/variables.data-00000-of-00001"
    weights.write_bytes(bytes(weights.stat().st_size))
    with pytest.raises(InputError, match="hecksum does not match"):
        start(base)


def test_a_failed_reload_changes_nothing(start, base):
    _, caller = start(base, "m", enable_remote_config_reload=True)
    entry = {"name": "new", "base_path": str(base)}
    for entries, code in [
        ([entry, entry], "INVALID_ARGUMENT"),
        ([{**entry, "base_path": "relative"}], "INVALID_ARGUMENT"),
        ([{**entry, "model_platform": "onnx"}], "INVALID_ARGUMENT"),
        ([{**entry, "version_labels": {"next": 2}}], "FAILED_PRECONDITION"),
        ([entry, {"name": "m", "base_path": str(base / "nope")}], "UNKNOWN"),
    ]:
        assert caller.failure(reload, caller, *entries)[0] == code
    assert caller.failure(caller.models.HandleReloadConfigRequest, ReloadConfigRequest())[0] == "INVALID_ARGUMENT"
    assert (answering(caller), caller.failure(answering, caller, "new")[0]) == (1, "NOT_FOUND")


def test_only_a_new_label_may_point_at_an_unavailable_version(start, base):
    _, caller = start(base, "m", enable_remote_config_reload=True, allow_version_labels_for_unavailable_models=True)
    entry = {"name": "m", "base_path": str(base)}
    reload(caller, {**entry, "version_labels": {"now": 1, "next": 2}})
    assert caller.failure(answering, caller, version_label="next")[0] == "NOT_FOUND"
    assert caller.failure(reload, caller, {**entry, "version_labels": {"now": 2}})[0] == "FAILED_PRECONDITION"


def test_the_config_file_is_read_again_and_a_bad_one_is_passed_over(start, base, tmp_path):
    path = tmp_path / "models.config"
    text = f'model_config_list {{ config {{ name: "m" base_path: "{base}" model_platform: "tensorflow" }} }}'
    path.write_text(text)
    server, caller = start(model_config_file=str(path))
    for half_written in ("", text[:40]):
        path.write_text(half_written)
        server.reread_config()
        assert answering(caller) == 1
    path.write_text(text.replace('"m"', '"renamed"'))
    server.reread_config()
    assert (answering(caller, "renamed"), caller.failure(answering, caller)[0]) == (1, "NOT_FOUND")
