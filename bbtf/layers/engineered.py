"""Layers that pick and combine columns."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any, Literal

import tensorflow as tf

from bbtf.layers.base import Layer

LIMIT = 1e15
"""Results are held within this, so that later layers can square and sum them in float32."""

Operation = Literal["-", "/", "*", "=="]
_OPERATIONS: dict[Operation, Callable[[tf.Tensor, tf.Tensor], tf.Tensor]] = {
    "-": tf.subtract,
    "/": tf.math.divide_no_nan,
    "*": tf.multiply,
    "==": lambda a, b: tf.cast(tf.equal(a, b), a.dtype),
}


class Pick(Layer):
    """Keeps some of the columns.

    Args:
        positions: The columns to work on, counted from 0.
        column_names: The names of the output's columns, for later steps.
    """

    def __init__(self, positions: Sequence[int], column_names: Sequence[str] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.positions = tuple(int(position) for position in positions)
        self.column_names = column_names and tuple(column_names)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return tf.gather(x, self.positions, axis=1)


class SortColumns(Pick):
    """Puts each row's values at these positions in rising order. The other columns stay."""

    def call(self, x: tf.Tensor) -> tf.Tensor:
        width, places = x.shape[1], {position: rank for rank, position in enumerate(sorted(self.positions))}
        order = [width + places[position] if position in places else position for position in range(width)]
        return tf.gather(tf.concat([x, tf.sort(super().call(x), axis=1)], axis=1), order, axis=1)


class Pairwise(Pick):
    """Appends a column for each pair of the chosen columns.

    Args:
        operation: What to compute from a pair. Division by 0 gives 0.
        positions: The columns to pair, counted from 0.
        column_names: The names of the output's columns, for later steps.
    """

    def __init__(
        self, operation: Operation, positions: Sequence[int], column_names: Sequence[str] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(positions, column_names, **kwargs)
        self.operation = operation

    def call(self, x: tf.Tensor) -> tf.Tensor:
        a, b = (tf.gather(x, side, axis=1) for side in zip(*combinations(self.positions, 2), strict=True))
        return tf.concat([x, tf.clip_by_value(_OPERATIONS[self.operation](a, b), -LIMIT, LIMIT)], axis=1)
