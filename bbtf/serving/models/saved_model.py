"""One SavedModel, run in graph mode as TF Serving runs it. The server, `predict` and `export` all load it here."""

import functools
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.text_encoding import CUnescape
from grpc import StatusCode
from tensorflow.core.protobuf import config_pb2

from bbtf.gpus import configure_gpus
from bbtf.serving.protocol import tensors
from bbtf.serving.protocol.tensors import Tensors
from bbtf.serving.status import CODES, ServingError, invalid

WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"


class Signature:
    """The SignatureDef `definition` as plain values, which are much quicker to read on each request."""

    def __init__(self, name: str, definition: Any) -> None:
        self.name = name
        self.feeds: dict[str, str] = {key: info.name for key, info in sorted(definition.inputs.items())}
        self.fetches: dict[str, str] = {key: info.name for key, info in sorted(definition.outputs.items())}
        self.dtypes: dict[str, int] = {key: info.dtype for key, info in definition.inputs.items()}
        self.defaults: Tensors = {key: tensors.decode(proto) for key, proto in definition.defaults.items()}
        self.shapes = {key: [dim.size for dim in info.tensor_shape.dim] for key, info in definition.inputs.items()}

    def blank_inputs(self, rows: int) -> Tensors:
        """Zeros and empty strings."""
        dtypes = {key: tensors.dtype_of(self.dtypes[key]) for key in self.feeds}
        return {
            key: np.full(
                [rows if size < 0 else size for size in self.shapes[key]], b"" if dtype.hasobject else 0, dtype
            )
            for key, dtype in dtypes.items()
        }

    def example_request(self) -> str:
        """The body of a REST request for one blank row."""
        blanks = self.blank_inputs(1).items()
        row = {key: array[0].tolist() if not array.dtype.hasobject else "" for key, array in blanks}
        return json.dumps({"signature_name": self.name, "instances": [row]})


class SavedModel:
    """Every failure is a ServingError. The session closes with the last reference, so a request outlives an unload.

    Args:
        path: The folder that holds saved_model.pb.
        tags: Which of its graphs to load.
        config: Fields of the session's ConfigProto.
    """

    def __init__(self, path: str, tags: Sequence[str] = ("serve",), **config: Any) -> None:
        configure_gpus()
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config_pb2.ConfigProto(**config))
        try:
            with self._session.graph.as_default():
                self.meta_graph = tf.compat.v1.saved_model.load(self._session, tags, path)
        except Exception as error:  # A damaged SavedModel can raise nearly anything.
            raise load_error(error) from error
        definitions = sorted(self.meta_graph.signature_def.items())
        self.signatures = {key: Signature(key, value) for key, value in definitions if not key.startswith("__saved_")}
        # Callers choose which outputs to fetch, so the number of compiled choices needs a bound.
        self._callable = functools.lru_cache(64)(self._compile)

    def run(self, signature: Signature, outputs: tuple[str, ...], inputs: Tensors) -> Tensors:
        given = signature.defaults | inputs
        try:
            function, places = self._callable(signature, outputs)
            results = function(*[given[key] for key in signature.feeds])
        except tf.errors.OpError as error:
            raise op_error(error) from None
        return {key: np.asarray(results[place]) for key, place in zip(outputs, places, strict=True)}

    def _compile(self, signature: Signature, outputs: tuple[str, ...]) -> tuple[Callable[..., Any], list[int]]:
        wanted = [signature.fetches[key] for key in outputs]
        fetches = sorted(set(wanted))
        if "" in (*fetches, *signature.feeds.values()):
            raise invalid(f"signature {signature.name!r} has sparse or ragged tensors, which requests can't carry")
        # The public `make_callable` compares shapes in Python, and would refuse requests that TF Serving answers.
        options = config_pb2.CallableOptions(feed=signature.feeds.values(), fetch=fetches)
        return self._session._make_callable_from_options(options), [fetches.index(name) for name in wanted]

    def nodes(self) -> list[Any]:
        """Every op, those inside functions included."""
        graph = self.meta_graph.graph_def
        return [*graph.node, *(node for function in graph.library.function for node in function.node_def)]

    def check(self) -> None:
        """Finds the two faults with which a model loads and then fails every call: Python ops and unsaved weights."""
        if found := {node.op for node in self.nodes()} & {"PyFunc", "PyFuncStateless", "EagerPyFunc"}:
            raise invalid(f"the graph calls back into Python ({', '.join(sorted(found))})")
        outputs = [name.partition(":")[0] for key in self.signatures.values() for name in key.fetches.values() if name]
        used = tf.compat.v1.graph_util.extract_sub_graph(self.meta_graph.graph_def, outputs).node
        with self._session.graph.as_default() as graph:
            handles = {
                node.name: graph.get_tensor_by_name(f"{node.name}:0") for node in used if node.op == "VarHandleOp"
            }
            checks = {name: tf.raw_ops.VarIsInitializedOp(resource=handle) for name, handle in handles.items()}
        if missing := sorted(name for name, ready in self._session.run(checks).items() if not ready):
            raise invalid(f"variables have no saved value: {', '.join(missing)}")


def op_error(error: Any) -> ServingError:
    """The message of the op that failed, without the tracebacks and node names that TensorFlow puts around it."""
    while isinstance(error.__context__, tf.errors.OpError):
        error = error.__context__
    lines = [line for line in error.message.partition("\n\t [[")[0].splitlines() if line.strip()] or [""]
    message = re.sub(r"{{(function_)?node .*?}}", "", lines[-1]).strip()
    if failed := re.fullmatch(r"assertion failed: \[(.*)\]", message):  # Each part is C-escaped, in brackets.
        message = CUnescape(failed[1].replace("] [", " ")).decode(errors="replace")
    return ServingError(CODES[error.error_code], message)


def load_error(error: Exception) -> ServingError:
    """One line that says why a model didn't load."""
    if isinstance(error, tf.errors.OpError):
        return op_error(error)
    code = error.code if isinstance(error, ServingError) else StatusCode.UNKNOWN
    return ServingError(code, str(error).strip().partition("\n")[0] or type(error).__name__)
