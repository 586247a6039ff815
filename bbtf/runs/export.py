"""Publishes a run's SavedModel as the next numbered version under a base path, where a server will find it."""

import shutil
from pathlib import Path

import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from bbtf.errors import InputError
from bbtf.runs.checks import check
from bbtf.runs.folder import flush
from bbtf.scratch import scratch_folder
from bbtf.serving.models.saved_model import WARMUP_FILE
from bbtf.serving.models.versions import list_versions
from bbtf.serving.protocol.tensors import Tensors, encode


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
    samples = check(source)

    with scratch_folder(base_path, ".export-") as scratch:
        staged = _copy(source, scratch / "model")
        _write_warmup(staged / WARMUP_FILE, samples)
        flush(staged)
        if (number := max(list_versions(str(base_path)), default=0) + 1) == 2**63:
            raise InputError(f"{base_path}: no version number is left after {number - 1}")
        return staged.rename(base_path / str(number))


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
