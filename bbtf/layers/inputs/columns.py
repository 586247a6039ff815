"""From a model's raw inputs to rows of numbers."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf
import tf_keras

from bbtf.layers.base import Layer
from bbtf.layers.inputs.strings import refuse
from bbtf.layers.scaling import LIMIT


class Impute(Layer):
    """Fills in what is missing.

    Args:
        flagged: The positions of the columns for which it appends a 0 or 1 that says whether it did.
    """

    def __init__(self, flagged: Sequence[int] = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.flagged = tuple(int(position) for position in flagged)

    def build(self, shape: tf.TensorShape) -> None:
        self.fill = self.fixed("fill", *shape[1:])

    def call(self, x: tf.Tensor) -> tf.Tensor:
        present = tf.math.is_finite(x)
        filled = tf.where(present, x, self.fill)
        if not self.flagged:
            return filled
        return tf.concat([filled, tf.cast(~tf.gather(present, self.flagged, axis=1), x.dtype)], axis=1)


class Encode(Layer):
    """The input `features`, then the columns that other layers make of the inputs. Infinity is refused.

    Args:
        parts: Those layers.
        impute: Fills in the missing values.
        column_names: The names of the output's columns, for later steps.
    """

    def __init__(
        self, parts: Sequence[Layer], impute: Impute, column_names: Sequence[str] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.parts, self.impute, self.column_names = list(parts), impute, column_names and tuple(column_names)

    @property
    def slow(self) -> bool:
        """Whether a pool should keep this layer's output: reading strings costs far more than holding numbers."""
        return bool(self.parts)

    def call(self, inputs: dict[str, tf.Tensor]) -> tf.Tensor:
        return self.impute(side_by_side(self.parts, inputs | {"features": self.finite(inputs["features"])}))

    def finite(self, x: tf.Tensor) -> tf.Tensor:
        infinite, names = tf.math.is_inf(x), (self.column_names or ())[: x.shape[1]]
        if not names:  # Images have no columns to name.
            infinite, names = tf.reshape(infinite, [-1, 1]), ("features",)
        return refuse(infinite, names, "is infinite, or too large for float32. Send NaN for a missing value.", x)

    def get_config(self) -> dict[str, Any]:
        describe = tf_keras.saving.serialize_keras_object
        return super().get_config() | {"parts": list(map(describe, self.parts)), "impute": describe(self.impute)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        make = tf_keras.saving.deserialize_keras_object
        made: dict[str, Any] = {"parts": list(map(make, config["parts"])), "impute": make(config["impute"])}
        return cls(**config | made)


class Reduce(Encode):
    """`Encode` with no parts, `Rescale` and `Project` in one, without their passes over wide rows.

    The raw rows are multiplied first. Only if that shows a missing or huge value are they cleaned and multiplied again.

    Args:
        parts: Empty.
        impute: Fills in the missing values.
        column_names: The names of the input's columns, for error messages.
        sizes: The numbers of columns before and after.
    """

    def __init__(
        self,
        parts: Sequence[Layer],
        impute: Impute,
        column_names: Sequence[str] | None,
        *,
        sizes: Sequence[int],
        **kwargs: Any,
    ) -> None:
        super().__init__(parts, impute, column_names, **kwargs)
        self.sizes = tuple(sizes)

    def build(self, shape: Any) -> None:
        self.low, self.high = (self.fixed(name, self.sizes[0]) for name in ("low", "high"))
        self.matrix, self.center = self.fixed("matrix", *self.sizes), self.fixed("center", self.sizes[1])
        if not self.impute.built:
            self.impute.holding(self.sizes[0], np.zeros(self.sizes[0]))

    def call(self, inputs: dict[str, tf.Tensor]) -> tf.Tensor:
        def product(x: tf.Tensor) -> tf.Tensor:
            return tf.matmul(x, self.matrix) - self.center

        def cleaned() -> tf.Tensor:
            x = tf.clip_by_value(self.impute(self.finite(inputs["features"])), self.low, self.high)
            return tf.where(tf.reduce_all(usual, axis=1, keepdims=True), quick, product(x))

        quick = product(inputs["features"])
        usual = tf.abs(quick) < LIMIT**0.5
        return tf.cond(tf.reduce_all(usual), lambda: quick, cleaned)


class SameNumber(Layer):
    """1 for each pair of columns of `features` that are equal, and 0 otherwise. Missing equals nothing.

    Args:
        first: The position of each pair's first column.
        second: The position of its second.
    """

    def __init__(self, first: Sequence[int], second: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.first, self.second = tuple(map(int, first)), tuple(map(int, second))

    def call(self, inputs: dict[str, tf.Tensor]) -> tf.Tensor:
        a, b = (tf.gather(inputs["features"], side, axis=1) for side in (self.first, self.second))
        return tf.cast(tf.equal(a, b), tf.float32)


def side_by_side(parts: Sequence[Layer], inputs: dict[str, tf.Tensor]) -> tf.Tensor:
    return tf.concat([inputs["features"], *(part(inputs) for part in parts)], axis=1) if parts else inputs["features"]
