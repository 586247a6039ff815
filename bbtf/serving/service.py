"""What the gRPC and REST APIs share: the models, the limit on requests in progress, and the metrics."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from threading import Semaphore
from typing import Any

from grpc import StatusCode
from tensorflow_serving.apis.model_management_pb2 import ReloadConfigResponse
from tensorflow_serving.apis.model_pb2 import ModelSpec

from bbtf.serving.config import check_models, read_batching, read_metrics_path
from bbtf.serving.metrics import Metrics
from bbtf.serving.models import inference
from bbtf.serving.models.registry import Registry
from bbtf.serving.models.servable import Servable
from bbtf.serving.options import Options
from bbtf.serving.status import ServingError

log = logging.getLogger(__name__)

_INFERENCE = {
    "Predict": inference.predict,
    "Classify": inference.classify,
    "Regress": inference.regress,
    "MultiInference": inference.multi_inference,
    "GetModelMetadata": inference.metadata,
}


class Service:
    """Reads the batching and monitoring files that `options` names. It starts with no models."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.metrics, self.metrics_path = Metrics(), read_metrics_path(options.monitoring_config_file)
        batching = read_batching(options.batching_parameters_file)
        batching = replace(batching, max_reply_bytes=4 * options.max_request_bytes)
        self.registry = Registry(partial(Servable, options=options, batching=batching, metrics=self.metrics), options)
        self._slots = Semaphore(options.grpc_max_threads)

    def answer(self, api: str, request: Any, deadline: float) -> Any:
        """The reply to the gRPC method called `api`."""
        if api in _INFERENCE:
            return _INFERENCE[api](self.registry.find(model_spec(request)), request, deadline)
        if api == "GetModelStatus":
            return self.registry.status(request)
        if not self.options.enable_remote_config_reload:
            raise ServingError(StatusCode.PERMISSION_DENIED, "config reload needs --enable_remote_config_reload")
        self.registry.apply(check_models(request.config))
        return ReloadConfigResponse(status={})

    @contextmanager
    def admitted(self, api: str, entrypoint: str, model: str) -> Iterator[None]:
        """Counts a request as in progress, and then in the metrics. Any failure comes out as a ServingError."""
        started, code, has_slot = time.perf_counter(), StatusCode.CANCELLED, self._slots.acquire(blocking=False)
        try:
            if not has_slot:
                raise ServingError(StatusCode.UNAVAILABLE, "too many requests are in progress; try again later")
            yield
            code = StatusCode.OK
        except ServingError as error:
            code = error.code
            raise
        except Exception:
            log.exception("A request failed unexpectedly")
            code = StatusCode.INTERNAL
            raise ServingError(code, "internal error; see the server's log") from None
        finally:
            if has_slot:
                self._slots.release()
            model = model if model in self.registry else ""  # Or names that callers made up would fill the metrics.
            if entrypoint == "REST" or api in ("Predict", "Classify", "Regress"):  # TF Serving counts only these.
                self.metrics.count_request(model, api, entrypoint, code, time.perf_counter() - started)


def model_spec(request: Any) -> Any:
    """MultiInference has its first task's, and a config reload has none."""
    if hasattr(request, "model_spec"):
        return request.model_spec
    tasks = getattr(request, "tasks", None)
    return tasks[0].model_spec if tasks else ModelSpec()
