"""Chooses the devices to train on."""

import functools
import json
import os
from typing import Literal, get_args

import tensorflow as tf

from bbtf.errors import InputError
from bbtf.gpus import configure_gpus

StrategyName = Literal["auto", "one", "mirrored", "multi-worker"]


@functools.cache
def make_strategy(name: StrategyName) -> tf.distribute.Strategy:
    """`auto` mirrors over the GPUs if there are several. `mirrored` takes the logical CPUs where there is no GPU."""
    if name not in get_args(StrategyName):
        raise InputError(f"strategy must be one of {', '.join(get_args(StrategyName))}, not {name!r}")
    configure_gpus(deterministic=True)
    if name == "multi-worker":
        return _multi_worker()
    gpus = tf.config.list_logical_devices("GPU")
    if name == "one" or (name == "auto" and len(gpus) < 2):
        return tf.distribute.get_strategy()
    return tf.distribute.MirroredStrategy([device.name for device in gpus or tf.config.list_logical_devices("CPU")])


def _multi_worker() -> tf.distribute.Strategy:
    try:
        config = json.loads(os.environ["TF_CONFIG"])
        config["cluster"][config["task"]["type"]][int(config["task"]["index"])]
    except (LookupError, ValueError, TypeError):
        example = '{"cluster": {"worker": ["HOST:PORT", "HOST:PORT"]}, "task": {"type": "worker", "index": 0}}'
        raise InputError(f"multi-worker needs the variable TF_CONFIG, such as {example}") from None
    try:
        return tf.distribute.MultiWorkerMirroredStrategy(tf.distribute.cluster_resolver.TFConfigClusterResolver())
    except (RuntimeError, ValueError) as error:
        raise InputError(
            f"multi-worker can't start (it must come before any other use of TensorFlow): {error}"
        ) from None
