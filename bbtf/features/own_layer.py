"""A user's Keras layer as a step."""

from typing import Any

import numpy as np
import pydantic
import tf_keras

from bbtf.errors import InputError
from bbtf.imports import class_path, find_class
from bbtf.training import Context, FeatureLearner, Fitted, Problem


class KerasLayer(FeatureLearner):
    """Applies any tf-keras layer as it is, without training it."""

    takes = "anything"
    random = False
    layer: Any
    """The layer, or in a config file `{"class": "module:Class", "config": {its arguments}}`."""

    @pydantic.field_validator("layer")
    @classmethod
    def _make(cls, layer: Any) -> tf_keras.layers.Layer:
        if isinstance(layer, dict) and "class" in layer:
            if layer.get("pretrained"):
                raise InputError(f"a config doesn't hold the weights of {layer['class']}: pass the layer in Python")
            layer = find_class(layer["class"], tf_keras.layers.Layer).from_config(dict(layer.get("config", {})))
        if not isinstance(layer, tf_keras.layers.Layer):
            raise InputError(f"{layer!r} is not a tf_keras layer (a Keras 3 layer won't do)")
        if isinstance(layer, tf_keras.layers.Lambda):
            raise InputError("a Lambda layer is saved as Python code, which bbtf won't load: subclass Layer instead")
        return layer

    @pydantic.field_serializer("layer")
    def _describe(self, layer: tf_keras.layers.Layer) -> dict[str, Any]:
        return {"class": class_path(type(layer)), "config": layer.get_config(), "pretrained": bool(layer.weights)}

    def fit(self, data: Problem, context: Context) -> Fitted:
        # The fitted model gets a copy of the user's layer. A second copy shows whether its weights are random.
        copy, twin = (type(self.layer).from_config(self.layer.get_config()) for _ in range(2))
        for layer in (copy, twin):
            layer(data.pool.sample(1))
        if self.layer.weights:
            copy.set_weights(self.layer.get_weights())
        elif not all(map(np.array_equal, copy.get_weights(), twin.get_weights())):
            raise InputError(
                f"the layer {type(copy).__name__} is applied without training, but its weights would be random: "
                "pass it in Python with its weights, or give its initializer a seed"
            )
        return copy
