"""The inputs of the signature `by_name`: one for each of the user's columns, under the column's own name."""

from pathlib import Path

import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from bbtf.data import Schema
from bbtf.data.cells.numbers import BOOLEANS
from bbtf.data.names import input_names

MAX_COLUMNS = 2000
"""Each input adds to the time that a model takes to save and to load."""

_TRUTH_VALUES = BOOLEANS | {"0": 0.0, "1": 1.0, "": float("nan")}


class NamedColumns:
    """The columns of `schema` as inputs. There are none if the columns have no names, or are too many."""

    def __init__(self, schema: Schema) -> None:
        self._numbers, self._schema = schema.numbers or (), schema
        columns = [*self._numbers, *(column.name for column in schema.strings)]
        if schema.shape != (len(self._numbers),) or len(columns) > MAX_COLUMNS:
            columns = []
        # TensorFlow takes only identifiers as the names of a function's inputs.
        self._safe_names = dict(zip(columns, input_names(columns), strict=True))
        floats = set(self._numbers) - set(schema.booleans)
        self.specs = {
            column: tf.TensorSpec([None], tf.float32 if column in floats else tf.string, name)
            for column, name in self._safe_names.items()
        }

    def to_inputs(self, columns: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """The inputs of `serving_default`."""
        inputs = {column.input: columns[column.name] for column in self._schema.strings}
        if booleans := self._schema.booleans:
            values = _read_booleans(tf.stack([columns[name] for name in booleans], axis=1), booleans)
            columns = columns | dict(zip(booleans, tf.unstack(values, axis=1), strict=True))
        if self._numbers:
            inputs["features"] = tf.stack([columns[name] for name in self._numbers], axis=1)
        return inputs

    def rename_inputs(self, saved_model: Path) -> None:
        """Gives the saved signature's inputs the columns' own names. A server takes any text as a name."""
        file = saved_model / "saved_model.pb"
        saved = SavedModel.FromString(file.read_bytes())
        inputs = saved.meta_graphs[0].signature_def["by_name"].inputs
        tensors = {column: inputs[name].SerializeToString() for column, name in self._safe_names.items()}
        inputs.clear()
        for column, tensor in tensors.items():
            inputs[column].ParseFromString(tensor)
        file.write_bytes(saved.SerializeToString(deterministic=True))


def _read_booleans(words: tf.Tensor, names: tuple[str, ...]) -> tf.Tensor:
    """Rows by columns of words such as yes and false, as 1, 0 or NaN. Any other word is refused."""
    matches = tf.equal(tf.strings.lower(tf.strings.strip(words))[..., None], list(_TRUTH_VALUES))
    unknown = tf.reduce_any(~tf.reduce_any(matches, axis=2), axis=0)
    message = ["column", tf.gather([f"`{name}`" for name in names], tf.argmax(unknown)), "must be true or false"]
    with tf.control_dependencies([tf.Assert(~tf.reduce_any(unknown), message)]):
        return tf.gather(list(_TRUTH_VALUES.values()), tf.argmax(matches, axis=2))
