"""Publishes a run's SavedModel as the next numbered version under a base path, where a server will find it."""

import shlex
import shutil
from pathlib import Path
from urllib.parse import quote

import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from bbtf.errors import InputError
from bbtf.runs.checks import check, sample_inputs
from bbtf.runs.folder import flush
from bbtf.scratch import scratch_folder
from bbtf.serving.models.saved_model import WARMUP_FILE
from bbtf.serving.models.versions import list_versions
from bbtf.serving.protocol.tensors import Tensors, encode

EXAMPLE_FILE = "assets.extra/example_request.json"
MAX_INLINE = 1000
"""A longer request is left in its file, so that the curl command stays readable."""


def export(run: Path, base_path: Path) -> Path:
    """Gives the new version's folder. It appears whole or not at all, since servers load whatever has a number."""
    run, base_path = Path(run), Path(base_path)
    source = run / "saved_model"
    if not (source / "saved_model.pb").is_file():
        raise InputError(f"{run} is not a run folder: it has no saved_model/saved_model.pb")
    if base_path.exists() and not base_path.is_dir():
        raise InputError(f"{base_path} is not a folder")
    is_model = (base_path / "saved_model.pb").exists() or (base_path / "saved_model").exists()
    if is_model or base_path.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{base_path} belongs to a model; give a folder for numbered versions, such as models/NAME")
    if link := next((path for path in source.rglob("*") if path.is_symlink()), None):
        raise InputError(f"{link} is a link, and exporting it would publish a file from elsewhere")
    model = check(source)
    signature = model.signatures.get("by_name") or model.signatures["serving_default"]

    with scratch_folder(base_path, ".export-") as scratch:
        staged = _copy(source, scratch / "model")
        _write_warmup(staged / WARMUP_FILE, sample_inputs(model))
        (staged / EXAMPLE_FILE).write_text(signature.example_request())
        flush(staged)
        if (number := max(list_versions(str(base_path)), default=0) + 1) == 2**63:
            raise InputError(f"{base_path}: no version number is left after {number - 1}")
        return staged.rename(base_path / str(number))


def example_commands(version: Path) -> list[str]:
    """Shell commands that serve an exported version, and ask it for one prediction."""
    name, body = version.resolve().parent.name, (version / EXAMPLE_FILE).read_text()
    serve = ["bbtf", "serve", f"--model_base_path={version.parent}", f"--model_name={name}", "--rest_api_port=8501"]
    url = f"localhost:8501/v1/models/{quote(name, safe='')}:predict"
    return [
        shlex.join(serve),
        shlex.join(["curl", url, "-d", body if len(body) <= MAX_INLINE else f"@{version / EXAMPLE_FILE}"]),
    ]


def _copy(source: Path, target: Path) -> Path:
    """Without the run's permissions, which may shut out the server's user."""
    target.mkdir()
    for path in source.iterdir():
        (_copy if path.is_dir() else shutil.copyfile)(path, target / path.name)
    return target


def _write_warmup(path: Path, samples: dict[str, Tensors]) -> None:
    path.parent.mkdir(exist_ok=True)
    try:
        with tf.io.TFRecordWriter(str(path)) as writer:
            for signature, inputs in samples.items():
                entry = PredictionLog()
                entry.predict_log.request.model_spec.signature_name = signature
                for name, array in inputs.items():
                    encode(array, entry.predict_log.request.inputs[name], as_content=True)
                writer.write(entry.SerializeToString())
    except tf.errors.OpError as error:
        raise OSError(f"can't write {path}: {error.message}") from None
