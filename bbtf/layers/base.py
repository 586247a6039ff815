"""What bbtf's layers share: saving their constructor's arguments, and weights that a fit has computed."""

import inspect
from typing import Any, Self

import numpy as np
import tensorflow as tf
import tf_keras


class Saved:
    """Saves each constructor argument from the attribute of the same name. Subclasses load by name from `.keras`."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.__module__.startswith("bbtf."):
            tf_keras.saving.register_keras_serializable("bbtf")(cls)

    def get_config(self: Any) -> dict[str, Any]:
        parameters = inspect.signature(type(self).__init__).parameters.values()
        names = [p.name for p in parameters if p.name != "self" and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        return {"name": self.name, "trainable": self.trainable, **{name: getattr(self, name) for name in names}}


class Layer(Saved, tf_keras.layers.Layer):
    """The base of bbtf's layers. It takes the arguments of a Keras layer, such as `name`."""

    @tf.autograph.experimental.do_not_convert
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """No `call` here branches on a tensor in Python, and AutoGraph would take a second to find that out."""
        return super().__call__(*args, **kwargs)

    def fixed(self, name: str, *shape: int, fill: float = 0, dtype: str = "float32") -> tf.Variable:
        """A weight that is computed from data, not by gradient descent."""
        initializer = tf_keras.initializers.Constant(fill)
        return self.add_weight(name, shape=shape, dtype=dtype, initializer=initializer, trainable=False)

    def holding(self, row_shape: int | tuple[int, ...], *values: np.ndarray) -> Self:
        """Builds the layer for rows of this shape, and sets its weights: the trainable ones first."""
        self.build(tf.TensorShape([None, *np.atleast_1d(row_shape)]))
        self.built = True
        self.set_weights([np.asarray(value) for value in values])
        return self


class Composite(Layer):
    """A layer whose constructor takes other layers, alone or in lists. They are saved with it."""

    def get_config(self) -> dict[str, Any]:
        def describe(value: Any) -> Any:
            if isinstance(value, list):
                return [describe(item) for item in value]
            return tf_keras.saving.serialize_keras_object(value) if isinstance(value, Layer) else value

        return {name: describe(value) for name, value in super().get_config().items()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{name: tf_keras.saving.deserialize_keras_object(value) for name, value in config.items()})
