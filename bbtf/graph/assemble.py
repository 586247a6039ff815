"""Joins fitted chains into one Keras model."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras

from bbtf import layers
from bbtf.data import Schema
from bbtf.evaluation.calibration import Calibration
from bbtf.graph.fuse import fused
from bbtf.training import Chain

Members = list[list[Chain]]
"""For each candidate, the chains whose probabilities are averaged."""


def follow(chains: Iterable[Chain], start: Any, call: Callable[[Any, Any], Any], done: dict[Chain, Any]) -> list[Any]:
    """Each chain's output. Layers that chains share at their start are called once, and remembered in `done`."""
    done[()] = start
    outputs = []
    for chain in chains:
        for end in range(1, len(chain) + 1):
            if chain[:end] not in done:
                done[chain[:end]] = call(chain[end - 1], done[chain[: end - 1]])
        outputs.append(done[chain])
    return outputs


def assemble(schema: Schema, members: Members, blend: Calibration | None, class_weights: np.ndarray) -> tf_keras.Model:
    """Raw inputs to probabilities. The layer `embedding` marks the input of the strongest candidate's last layer."""
    weights = blend.weights if blend else np.ones(1)
    kept = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    shorter = fused(chain for k in kept for chain in members[k])
    chains = [[shorter[chain] for chain in members[k]] for k in kept]
    for index, layer in enumerate(dict.fromkeys(layer for group in chains for chain in group for layer in chain)):
        layer._name = f"{type(layer).__name__}_{index}"  # Keras numbers layers by thread timing, and may repeat a name
    *body, head = chains[0][0]
    chains[0][0] = (*body, tf_keras.layers.Activation("linear", name="embedding"), head)

    inputs = {"features": tf_keras.Input(schema.shape, name="features")}
    for index, column in enumerate(schema.strings):
        inputs[column.input] = tf_keras.Input((), dtype=tf.string, name=f"column_{index}")
    done: dict[Chain, Any] = {}
    outputs = [follow(group, inputs, lambda layer, x: layer(x), done) for group in chains]
    averages = [tf_keras.layers.Average()(group) if len(group) > 1 else group[0] for group in outputs]
    joined = layers.Blend(list(weights[kept]), list(blend.bias))(averages) if blend else averages[0]
    decided = layers.Decision(list(class_weights), name="decision")(joined)
    return tf_keras.Model(inputs if schema.strings else inputs["features"], decided, name="bbtf")
