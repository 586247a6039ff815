"""The functions that a run answers with, in Python and in its SavedModel."""

import io
import json
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import tensorflow as tf
import tf_keras

from bbtf import FORMAT_VERSION
from bbtf.data import Schema
from bbtf.runs.by_name import NamedColumns
from bbtf.serving.predictor import FIXED_SIGNATURES

Tensors = dict[str, tf.Tensor]

LAYER_OUTPUTS = ("embedding",)
"""A layer with one of these names gives the output of that name, beside `label`, `confidence` and `probabilities`.

A name added here reaches `Predictor.outputs` and the signature `by_name`, for every model that has the layer.
"""


class Signatures:
    """The named outputs of a model, as functions of its raw inputs.

    Args:
        model: From raw inputs to probabilities, with the layers `embedding` and `decision`.
        schema: The columns that it reads.
        classes: Its labels, in the order of the probabilities.
    """

    def __init__(self, model: tf_keras.Model, schema: Schema, classes: tuple[str, ...]) -> None:
        self.model, self.schema, self.classes = model, schema, classes
        named = {layer.name: layer.output for layer in model.layers if layer.name in LAYER_OUTPUTS}
        self.encoder = tf_keras.Model(model.input, named["embedding"], name="encoder")
        self._graph = tf_keras.Model(model.input, named | {"probabilities": model.output}, name="outputs")
        self.specs = {column.input: tf.TensorSpec([None], tf.string, column.input) for column in schema.strings}
        if all(schema.shape):
            self.specs["features"] = tf.TensorSpec([None, *schema.shape], tf.float32, "features")
        # `embed` has a function of its own, so that it doesn't run the classifiers.
        self._outputs, self._embed = (
            tf.function(function, input_signature=[self.specs], autograph=False)
            for function in (self._trace_outputs, self._trace_embed)
        )

    def call(self, signature: str, inputs: Tensors) -> Tensors:
        """Runs `serving_default`, `embed` or `outputs`."""
        outputs = self._embed(inputs) if signature == "embed" else self._outputs(inputs)
        return {name: outputs[name] for name in FIXED_SIGNATURES.get(signature, outputs)}

    def _checked(self, inputs: Tensors) -> Tensors | tf.Tensor:
        """TF Serving doesn't compare shapes with the signature, and a wrong one may broadcast."""
        inputs = {name: tf.ensure_shape(_without_shape(x), self.specs[name].shape) for name, x in inputs.items()}
        if not self.schema.strings:
            return inputs["features"]
        counts = tf.stack([tf.shape(x)[0] for x in inputs.values()])
        with tf.control_dependencies(
            [tf.Assert(tf.reduce_all(counts == counts[0]), ["inputs differ in rows:", counts])]
        ):
            return {"features": tf.zeros([counts[0], 0])} | {name: tf.identity(x) for name, x in inputs.items()}

    def _trace_outputs(self, inputs: Tensors) -> Tensors:
        outputs = self._graph(self._checked(inputs), training=False)
        chosen = self.model.get_layer("decision").choose(outputs["probabilities"])
        confidence = tf.gather(outputs["probabilities"], chosen, batch_dims=1)
        return outputs | {"label": tf.gather(tf.constant(self.classes), chosen), "confidence": confidence}

    def _trace_embed(self, inputs: Tensors) -> Tensors:
        return {"embedding": self.encoder(self._checked(inputs), training=False)}

    def _classify(self, inputs: tf.Tensor) -> Tensors:
        features = {
            name: tf.io.FixedLenFeature(spec.shape[1:], spec.dtype, "" if spec.dtype == tf.string else None)
            for name, spec in self.specs.items()
        }
        scores = self._outputs(tf.io.parse_example(inputs, features))["probabilities"]
        return {"classes": self._classes_beside(scores), "scores": scores}

    def _by_name(self, columns: NamedColumns, inputs: Tensors) -> Tensors:
        outputs = {name: x for name, x in self._outputs(columns.to_inputs(inputs)).items() if name != "embedding"}
        return outputs | {"classes": self._classes_beside(outputs["probabilities"])}

    def _classes_beside(self, probabilities: tf.Tensor) -> tf.Tensor:
        """The labels again for each row, since a batching server splits every output by rows."""
        return tf.tile(tf.constant([self.classes]), [tf.shape(probabilities)[0], 1])

    def _describe(self, request: tf.Tensor) -> Tensors:
        facts = {"format_version": FORMAT_VERSION, "schema": self.schema.to_json(), "classes": self.classes}
        return {"description": tf.fill(tf.shape(request), json.dumps(facts))}

    def export(self, path: Path) -> None:
        archive = tf_keras.export.ExportArchive()
        archive.track(self.model)
        # Keras 3's TFSMLayer calls an endpoint with what it is given: a lone input as a tensor, several as a dict.
        (first, lone), *others = self.specs.items()

        def call(signature: str, inputs: Tensors | tf.Tensor) -> Tensors:
            return self.call(signature, inputs if others else {first: inputs})

        spec = self.specs if others else lone
        endpoints = {
            **{name: (partial(call, name), spec) for name in (*FIXED_SIGNATURES, "outputs")},
            "classify": (self._classify, tf.TensorSpec([None], tf.string, "inputs")),
            "describe": (self._describe, tf.TensorSpec([None], tf.string, "request")),
        }
        if (columns := NamedColumns(self.schema)).specs:
            endpoints["by_name"] = (partial(self._by_name, columns), columns.specs)
        for name, (function, spec) in endpoints.items():
            archive.add_endpoint(name, tf.function(function, input_signature=[spec], autograph=False))
        with redirect_stdout(io.StringIO()):  # Keras lists the endpoints
            archive.write_out(str(path))
        if columns.specs:
            columns.name_inputs(path)


def _without_shape(x: tf.Tensor) -> tf.Tensor:
    """Hides the declared shape. The graph optimizer drops a check of a shape that it believes it knows."""
    return tf.raw_ops.PlaceholderWithDefault(input=x, shape=None)
