"""One loaded version of a model, and the limits on what it is asked to run."""

import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from grpc import StatusCode

from bbtf.serving.metrics import Metrics
from bbtf.serving.models.batching import Batcher, BatchSettings
from bbtf.serving.models.saved_model import SavedModel, Signature
from bbtf.serving.options import Options
from bbtf.serving.protocol.tensors import Tensors, dtype_of, type_name
from bbtf.serving.status import ServingError, check_deadline, invalid

MAX_DESCRIBE_ROWS = 16
"""Each row of that signature's answer is the whole schema, however small the request."""


class Servable:
    """Loads the SavedModel at `path` as `version` of the model `name`, with the server's settings and metrics."""

    def __init__(
        self, name: str, version: int, path: str, options: Options, batching: BatchSettings, metrics: Metrics
    ) -> None:
        self.name, self.version, self.options, self._metrics = name, version, options, metrics
        both = options.tensorflow_session_parallelism
        self.model = SavedModel(
            path,
            options.saved_model_tags.split(","),
            intra_op_parallelism_threads=both or options.tensorflow_intra_op_parallelism,
            # -1 is the calling thread: for a small model, handing ops to a pool costs more than the ops do.
            inter_op_parallelism_threads=both or options.tensorflow_inter_op_parallelism or -1,
            gpu_options={"per_process_gpu_memory_fraction": options.per_process_gpu_memory_fraction},
        )
        self.model.check()
        describe = self.model.signatures.get("describe")
        self.is_bbtf = describe is not None and (*describe.feeds, *describe.fetches) == ("request", "description")
        # Only bbtf's own models are known to answer a row without looking at the other rows.
        batched = self.is_bbtf if options.enable_batching is None else options.enable_batching
        self._batcher = Batcher(batching) if batched else None

    def signature(self, name: str, if_missing: StatusCode = StatusCode.INVALID_ARGUMENT) -> Signature:
        name, known = name or "serving_default", self.model.signatures
        if name not in known:
            raise ServingError(if_missing, f"Serving signature key {name!r} not found; the model has {list(known)}")
        return known[name]

    def check_names(self, signature: Signature, names: Iterable[str]) -> None:
        given, wanted = set(names), signature.feeds.keys()
        if given.union(signature.defaults) == wanted:
            return
        faults = {"lacks": wanted - given - signature.defaults.keys(), "has the unknown": given - wanted}
        found = " and ".join(f"{fault} {_some(keys)}" for fault, keys in faults.items() if keys)
        message = f"the request for signature {signature.name!r} {found}"
        if self.is_bbtf and signature.name == "serving_default":
            by_name = self.model.signatures.get("by_name")
            advice = "To give columns by name, send" if by_name else "This model takes its columns by position, as in"
            message += f". {advice} {(by_name or signature).example_request()}"
        raise invalid(message)

    def check_size(self, *, rows: int, size: int = 0) -> None:
        if size > (most := self.options.max_request_bytes):
            raise invalid(f"the request describes {size:,} bytes of tensors; --max_request_bytes is {most:,}")
        if rows > (most := self.options.max_request_rows):
            raise invalid(f"the request has {rows:,} rows; --max_request_rows is {most:,}")

    def run(
        self, api: str, signature: Signature, inputs: Tensors, deadline: float, only: Sequence[str] = ()
    ) -> Tensors:
        """Gives the outputs named in `only`, or all of them. `api` labels the metrics."""
        for key, array in inputs.items():
            if array.dtype != (wanted := dtype_of(signature.dtypes[key])):
                raise invalid(f"input {key!r} must be {type_name(wanted)}, not {type_name(array.dtype)}")
            # Other models' shapes are left to their graphs, as in TF Serving.
            if self.is_bbtf and (array.ndim == 0 or list(array.shape[1:]) != signature.shapes[key][1:]):
                expected, sent = _values(signature.shapes[key][1:]), _values(array.shape[1:])
                raise invalid(f"input {key!r} needs a list of rows, each with {expected}, but a row has {sent}")
        if self.is_bbtf and signature.name == "describe" and inputs["request"].size > MAX_DESCRIBE_ROWS:
            raise invalid(f"'describe' takes at most {MAX_DESCRIBE_ROWS} rows")
        if only and len(signature.fetches.keys() & only) != len(only):
            raise invalid(f"output_filter must name some of {list(signature.fetches)}, once each, not {list(only)}")
        outputs = tuple(sorted(only) if only else signature.fetches)
        function, started = partial(self.model.run, signature, outputs), time.perf_counter()
        check_deadline(deadline)
        if self._batcher:
            results = self._batcher.run((signature.name, outputs), function, inputs, deadline)
        else:
            results = function(inputs)
        self._metrics.count_run(self.name, api, time.perf_counter() - started)
        return results

    def fill_spec(self, model_spec: Any, signature_name: str = "") -> None:
        """Says in a reply which version and signature answered."""
        model_spec.name, model_spec.signature_name = self.name, signature_name
        model_spec.version.value = self.version


def _some(names: set[str]) -> str:
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return f"input{'s' * (len(names) > 1)} {', '.join(map(repr, sorted(names)[:5]))}{more}"


def _values(shape: Sequence[int]) -> str:
    return f"{' by '.join(map(str, shape))} values" if shape else "a single value"
