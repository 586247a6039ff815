"""Finds what would make a SavedModel unusable on the stock TF Serving image, which runs it in graph mode on a CPU."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from bbtf.errors import InputError
from bbtf.serving.models.saved_model import SavedModel
from bbtf.serving.protocol.tensors import Tensors

SAMPLE_ROWS = 2


def check(path: Path) -> SavedModel:
    """Raises InputError unless the SavedModel at `path` would serve. Gives the loaded model."""
    try:
        model = SavedModel(str(path), device_count={"GPU": 0}, allow_soft_placement=True)
        model.check()
        if "serving_default" not in model.signatures:
            raise InputError("it has no signature 'serving_default'")
        nodes = model.nodes()
        if any("_XlaMustCompile" in node.attr and node.attr["_XlaMustCompile"].b for node in nodes):
            raise InputError("it has a function with jit_compile=True")
        # Every server has a first CPU, and TensorFlow pins its own saving ops there.
        first_cpu = tf.DeviceSpec("localhost", 0, 0, "CPU", 0)
        for device in {node.device for node in nodes}:
            if first_cpu.make_merged_spec(tf.DeviceSpec.from_string(device)) != first_cpu:
                raise InputError(f"it has ops pinned to {device}")
        samples = sample_inputs(model)
        for name, signature in model.signatures.items():
            model.run(signature, tuple(signature.fetches), samples[name])
    except InputError as error:
        raise InputError(f"{path} would fail on a server: {error}") from error
    return model


def sample_inputs(model: SavedModel) -> dict[str, Tensors]:
    """Zeros and empty strings for each signature. `classify` gets the same row as a tf.Example."""
    samples = {name: signature.blank_inputs(SAMPLE_ROWS) for name, signature in model.signatures.items()}
    if "classify" in samples:
        example = tf.train.Example()
        for key, array in samples["serving_default"].items():
            feature = example.features.feature[key]
            (feature.bytes_list if array.dtype.hasobject else feature.float_list).value.extend(array[:1].ravel())
        samples["classify"] = {"inputs": np.array([example.SerializeToString()] * SAMPLE_ROWS, object)}
    return samples
