import errno
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cpp_loader
import numpy as np
import pytest
import tensorflow as tf

from bbtf.errors import InputError
from bbtf.runs.export import export
from bbtf.serving.models.saved_model import WARMUP_FILE, SavedModel


def test_an_export_takes_the_next_number_and_serves(runs, start, tmp_path):
    base = tmp_path / "models/m"
    assert export(runs["color"], base) == base / "1"
    (base / "007").mkdir()
    (base / "notes").mkdir()
    assert export(runs["color"], base) == base / "8"
    assert sorted(path.name for path in base.iterdir()) == ["007", "1", "8", "notes"]
    assert (base / "8").stat().st_mode == (base / "notes").stat().st_mode
    assert len(list(tf.data.TFRecordDataset(base / "8" / WARMUP_FILE))) == 3
    reply = start(base, "m")[1].predict("m", features=[[0, 1, 0]], color=np.array([b"red"], object))
    assert (reply.model_spec.version.value, reply.outputs["label"].string_val) == (8, [b"a"])


def test_exports_at_once_get_different_numbers(runs, tmp_path, monkeypatch):
    model = SavedModel(str(runs["abc"] / "saved_model"))
    monkeypatch.setattr("bbtf.runs.export.check", lambda path: model)
    with ThreadPoolExecutor(8) as pool:
        published = set(pool.map(export, [runs["abc"]] * 16, [tmp_path] * 16))
    assert published == set(tmp_path.iterdir()) == {tmp_path / str(number) for number in range(1, 17)}


def test_the_cpp_loader_gives_the_right_answers(runs):
    path, texts = runs["foreign"] / "saved_model", np.array([b"", b"longer than a string's own 24 bytes\0"], object)
    text, total = (SavedModel(str(path)).meta_graph.signature_def[name] for name in ("text", "total"))
    calls = [
        ({text.inputs["text"].name: texts}, [text.outputs["text"].name]),
        ({total.inputs["x"].name: np.float32([[1], [2]])}, [total.outputs["sum"].name]),
    ]
    [echoed], [added] = cpp_loader.run(path, b"", calls)
    assert (echoed.tolist(), added.tolist()) == (texts.tolist(), 3)
    with pytest.raises(RuntimeError, match="SavedModel"):
        cpp_loader.run(path / "nope", b"", [])


def on_gpu(x):
    with tf.device("/GPU:0"):
        return x * 2


@pytest.mark.parametrize(
    ("function", "fault"),
    [
        (lambda x: tf.py_function(abs, [x], tf.float32), "Python .EagerPyFunc"),
        (tf.function(lambda x: x * 2, jit_compile=True, autograph=False), "jit_compile"),
        (on_gpu, "pinned to /device:GPU:0"),
        (lambda x: tf.debugging.check_numerics(1 / x, "no good"), "no good"),
    ],
)
def test_a_model_that_would_not_serve_is_refused(tmp_path, function, fault):
    signature = tf.function(lambda x: {"y": function(x)}, [tf.TensorSpec([None])], autograph=False)
    options = tf.saved_model.SaveOptions(experimental_variable_policy="SAVE_VARIABLE_DEVICES")
    tf.saved_model.save(tf.Module(), str(tmp_path / "run/saved_model"), signature, options)
    with pytest.raises(InputError, match=fault):
        export(tmp_path / "run", tmp_path / "models")
    assert not (tmp_path / "models").exists()


@pytest.mark.parametrize("name", ["saved_model.pb", "variables/variables.data-00000-of-00001"])
def test_a_damaged_run_is_refused(runs, tmp_path, name):
    path = shutil.copytree(runs["abc"], tmp_path / "run") / "saved_model" / name
    path.write_bytes(path.read_bytes()[:10])
    with pytest.raises(InputError, match=r"would fail on a server: (?!Graph execution)"):
        export(tmp_path / "run", tmp_path / "models")


def test_bad_paths(runs, tmp_path):
    run = shutil.copytree(runs["abc"], tmp_path / "run")
    for source, base, text in [
        (tmp_path, tmp_path / "m", "not a run folder"),
        (run, run / "saved_model/saved_model.pb", "not a folder"),
        (run, run, "belongs to a model"),
        (run, run / "saved_model/assets/m", "belongs to a model"),
    ]:
        with pytest.raises(InputError, match=text):
            export(source, base)
    (run / "saved_model/assets/link").symlink_to(runs["pq"])
    with pytest.raises(InputError, match="is a link"):
        export(run, tmp_path / "m")


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failure_midway_leaves_nothing(runs, tmp_path, monkeypatch, fault):
    def fail(descriptor):
        raise fault

    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(type(fault)):
        export(runs["abc"], tmp_path / "models/m")
    assert not list((tmp_path / "models/m").iterdir())


def test_the_next_export_removes_what_a_killed_one_left(runs, tmp_path):
    script = "import os, sys, bbtf.scratch as s, pathlib\n"
    script += "with s.scratch_folder(pathlib.Path(sys.argv[1]), '.export-') as f: (f / 'half').touch(); os._exit(9)"
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    assert list(tmp_path.glob(".export-*/half"))
    export(runs["abc"], tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["1"]
