"""One loaded version of a model, and the limits on what it is asked to run."""

import time
from collections.abc import Sequence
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

    def check_size(self, *, rows: int, size: int = 0) -> None:
        if size > (most := self.options.max_request_bytes):
            raise invalid(f"the request describes {size:,} bytes of tensors; --max_request_bytes is {most:,}")
        if rows > (most := self.options.max_request_rows):
            raise invalid(f"the request has {rows:,} rows; --max_request_rows is {most:,}")

    def run(self, signature: Signature, inputs: Tensors, deadline: float, only: Sequence[str] = ()) -> Tensors:
        """Gives the outputs named in `only`, or all of them. Shapes are left to the graph, as in TF Serving."""
        for key, array in inputs.items():
            if array.dtype != (wanted := dtype_of(signature.dtypes[key])):
                raise invalid(f"input {key!r} must be {type_name(wanted)}, not {type_name(array.dtype)}")
        if self.is_bbtf and signature.name == "describe" and inputs["request"].size > MAX_DESCRIBE_ROWS:
            raise invalid(f"'describe' takes at most {MAX_DESCRIBE_ROWS} rows")
        if only and len(signature.fetches.keys() & only) != len(only):
            raise invalid(f"output_filter must name some of {list(signature.fetches)}, once each, not {list(only)}")
        outputs = tuple(sorted(only) if only else signature.fetches)
        function = partial(self._run_timed, signature, outputs)
        if self._batcher:
            return self._batcher.run((signature.name, outputs), function, inputs, deadline)
        check_deadline(deadline)
        return function(inputs)

    def _run_timed(self, signature: Signature, outputs: tuple[str, ...], inputs: Tensors) -> Tensors:
        started = time.perf_counter()
        results = self.model.run(signature, outputs, inputs)
        self._metrics.count_run(self.name, time.perf_counter() - started)
        return results

    def fill_spec(self, model_spec: Any, signature_name: str = "") -> None:
        """Says in a reply which version and signature answered."""
        model_spec.name, model_spec.signature_name = self.name, signature_name
        model_spec.version.value = self.version
