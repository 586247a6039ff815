"""The inputs of the signature `by_name`: one for each of the user's columns, under the column's own name."""

from collections.abc import Sequence
from copy import copy
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.framework.node_def_pb2 import NodeDef
from tensorflow.core.framework.types_pb2 import DT_FLOAT
from tensorflow.core.protobuf.meta_graph_pb2 import TensorInfo
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from bbtf.data import Schema
from bbtf.data.cells.numbers import BOOLEANS
from bbtf.data.names import input_names

MAX_COLUMNS = 2000
MAX_TRACED = 200
"""Thousands of arguments make a function take seconds to save and to load. So more numeric columns than this are
traced as one matrix, which the saved graph then stacks from their inputs."""

_MATRIX = "features"
_ROWS = {"dim": [{"size": -1}]}
_TRUTH_VALUES = BOOLEANS | {"0": 0.0, "1": 1.0, "": float("nan")}


class NamedColumns:
    """The columns of `schema` as the arguments `specs`. There are none for unnamed or too many columns."""

    def __init__(self, schema: Schema) -> None:
        self._schema, numbers = schema, schema.numbers or ()
        self._vectors = _vectors([name for name in numbers if name not in schema.booleans])
        self._others = [*schema.booleans, *chain.from_iterable(self._vectors.values())]
        others = set(self._others)
        self._floats = [name for name in numbers if name not in others]
        traced = self._floats if len(self._floats) <= MAX_TRACED else []
        words = [*schema.booleans, *(column.name for column in schema.strings)]
        forms: dict[str, Any] = dict.fromkeys(words, ([None], tf.string))
        forms |= dict.fromkeys(traced, ([None], tf.float32))
        forms |= {name: ([None, len(items)], tf.float32) for name, items in self._vectors.items()}
        # TensorFlow takes only identifiers as the names of a function's arguments.
        self._arguments = dict(zip(forms, input_names(forms), strict=True))
        self.specs = {name: tf.TensorSpec(*forms[column], name) for column, name in self._arguments.items()}
        if traced != self._floats:
            self.specs[_MATRIX] = tf.TensorSpec([None, len(self._floats)], tf.float32, _MATRIX)
        if schema.shape != (len(numbers),) or len({*forms, *self._floats}) > MAX_COLUMNS:
            self.specs = {}

    def to_inputs(self, arguments: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """The inputs of `serving_default`."""

        def stacked(columns: Sequence[str]) -> tf.Tensor:
            return tf.stack([arguments[self._arguments[column]] for column in columns], axis=1)

        schema, parts = self._schema, []
        if self._floats:
            parts.append(arguments[_MATRIX] if _MATRIX in arguments else stacked(self._floats))
        if schema.booleans:
            parts.append(_read_booleans(stacked(schema.booleans), schema.booleans))
        parts += [arguments[self._arguments[name]] for name in self._vectors]
        inputs = {column.input: arguments[self._arguments[column.name]] for column in schema.strings}
        if schema.numbers:
            places = {name: place for place, name in enumerate(self._floats + self._others)}
            inputs["features"] = tf.gather(tf.concat(parts, 1), [places[name] for name in schema.numbers], axis=1)
        return inputs

    def name_inputs(self, saved_model: Path) -> None:
        """Gives the saved signature an input for each column, under its own name. A server takes any text as a name."""
        file = saved_model / "saved_model.pb"
        saved = SavedModel.FromString(file.read_bytes())
        inputs = saved.meta_graphs[0].signature_def["by_name"].inputs
        tensors = {column: copy(inputs[name]) for column, name in self._arguments.items()}
        if _MATRIX in self.specs:
            names = _split_input(saved.meta_graphs[0].graph_def, inputs[_MATRIX].name, len(self._floats))
            infos = [TensorInfo(name=name, dtype=DT_FLOAT, tensor_shape=_ROWS) for name in names]
            tensors |= zip(self._floats, infos, strict=True)
        inputs.clear()
        for column, info in tensors.items():
            inputs[column].CopyFrom(info)
        file.write_bytes(saved.SerializeToString(deterministic=True))


def _vectors(numbers: Sequence[str]) -> dict[str, list[str]]:
    """The user's columns of vectors, each with the numeric columns that it was read as: `e[0]`, `e[1]` and so on."""
    runs = [(name, list(items)) for name, items in groupby(numbers, lambda name: name.rpartition("[")[0]) if name]
    return {
        name: items
        for name, items in runs
        if items == [f"{name}[{index}]" for index in range(len(items))] and name not in numbers
    }


def _split_input(graph: Any, matrix: str, width: int) -> list[str]:
    """Turns the placeholder of a matrix into a stack of new ones, one for each column. Gives their tensors' names."""
    [node] = [node for node in graph.node if f"{node.name}:0" == matrix]
    names, floats = [f"{node.name}/{index}" for index in range(width)], {"type": DT_FLOAT}
    for name in names:
        graph.node.add(name=name, op="Placeholder", attr={"dtype": floats, "shape": {"shape": _ROWS}})
    node.CopyFrom(
        NodeDef(name=node.name, op="Pack", input=names, attr={"T": floats, "N": {"i": width}, "axis": {"i": 1}})
    )
    return [f"{name}:0" for name in names]


def _read_booleans(words: tf.Tensor, names: tuple[str, ...]) -> tf.Tensor:
    """Rows by columns of words such as yes and false, as 1, 0 or NaN. Any other word is refused."""
    matches = tf.equal(tf.strings.lower(tf.strings.strip(words))[..., None], list(_TRUTH_VALUES))
    unknown = tf.reduce_any(~tf.reduce_any(matches, axis=2), axis=0)
    message = ["column", tf.gather([f"`{name}`" for name in names], tf.argmax(unknown)), "must be true or false"]
    with tf.control_dependencies([tf.Assert(~tf.reduce_any(unknown), message)]):
        return tf.gather(list(_TRUTH_VALUES.values()), tf.argmax(matches, axis=2))
