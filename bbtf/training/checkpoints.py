"""Finished steps and half-trained networks on disk, so that a killed job can go on."""

import os
import threading
from collections.abc import Callable, Iterable
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras
from tf_keras.layers import Layer

from bbtf.clock import Clock
from bbtf.training.packing import fingerprint, pack, to_json, unpack

Notes = dict[str, dict[str, Any]]
Stage = tuple[tuple[Layer, ...], Notes]

MIN_SECONDS = 0.05
"""A quicker step isn't saved, since fitting it again costs next to nothing."""


class Checkpoints:
    """Files named by a fingerprint of their inputs. Each is written and then renamed, so none is ever half there."""

    interval = 2.0
    """Seconds between the checkpoints of a network in training."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._by_content: dict[str, Layer] = {}
        self._content: dict[Layer, str] = {}

    def load(self, key: str) -> tuple[Any, list[np.ndarray]] | None:
        path = self.folder / f"{key}.npz"
        return unpack(path.read_bytes()) if path.exists() else None

    def save(self, key: str, metadata: Any, arrays: Iterable[np.ndarray]) -> None:
        draft = self.folder / f"{key}.{threading.get_ident()}.draft"
        with draft.open("wb") as file:
            file.write(pack(metadata, arrays))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.folder / f"{key}.npz")

    def content(self, layer: Layer) -> str:
        """A fingerprint of the layer's class, config and weights."""
        if layer not in self._content:
            config = to_json(_without_names(tf_keras.saving.serialize_keras_object(layer)["config"]))
            self._content[layer] = fingerprint(type(layer), config, *layer.get_weights())
        return self._content[layer]

    def stage(self, key: str, fit: Callable[[], Stage], row: Any) -> Stage:
        """A step's layers and notes, from disk or else from `fit`. `row` is an input for the first layer."""

        def build() -> None:
            reduce(lambda rows, layer: layer(rows), layers, row)

        if stored := self.load(key):
            (configs, contents, notes), arrays = stored
            layers = tuple(tf_keras.saving.deserialize_keras_object(config, safe_mode=True) for config in configs)
            if sum(len(layer.weights) for layer in layers) < len(arrays):
                # Tracing creates the weights without running the layers, whose values aren't loaded yet.
                tf.function(build, autograph=False).get_concrete_function()
            weights = iter(arrays)
            for layer in layers:
                layer.set_weights([next(weights) for _ in layer.weights])
            # Later steps' keys include these fingerprints, and a restored layer's config could give different ones.
            self._content.update(zip(layers, contents, strict=True))
        else:
            clock = Clock()
            layers, notes = fit()
            build()
            if clock.elapsed() > MIN_SECONDS:
                configs = [tf_keras.saving.serialize_keras_object(layer) for layer in layers]
                self.save(
                    key,
                    [configs, list(map(self.content, layers)), notes],
                    (array for layer in layers for array in layer.get_weights()),
                )
        # Folds share the layers that they have in common, whether those were restored or fitted again.
        return tuple(self._by_content.setdefault(self.content(layer), layer) for layer in layers), notes


def _without_names(config: Any) -> Any:
    """Keras numbers the layers' names in the order of their making, which differs from run to run."""
    if isinstance(config, dict):
        return {
            key: _without_names(value) for key, value in config.items() if key != "name" or "trainable" not in config
        }
    return [_without_names(value) for value in config] if isinstance(config, list | tuple) else config
