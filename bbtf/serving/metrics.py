"""Prometheus metrics, with TF Serving's names, labels and buckets."""

from grpc import StatusCode
from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector, generate_latest

_MICROSECONDS = [float(f"{10 * 1.8**step:g}") for step in range(33)]


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        # A Counter would get `_total` added to its name, and existing dashboards wouldn't find it.
        self._count = Gauge(
            ":tensorflow:serving:request_count", "Requests so far.", ["model_name", "status"], registry=self._registry
        )
        self._latency = Histogram(
            ":tensorflow:serving:request_latency",
            "Microseconds that successful requests took.",
            ["model_name", "API", "entrypoint"],
            buckets=_MICROSECONDS,
            registry=self._registry,
        )
        self._runtime = Histogram(
            ":tensorflow:serving:runtime_latency",
            "Microseconds that the model took for a request, with any wait for a batch.",
            ["model_name", "API", "runtime"],
            buckets=_MICROSECONDS,
            registry=self._registry,
        )

    def count_request(self, model: str, api: str, entrypoint: str, code: StatusCode, seconds: float) -> None:
        self._count.labels(model, code.name).inc()
        if code is StatusCode.OK:
            self._latency.labels(model, api, entrypoint).observe(seconds * 1e6)

    def count_run(self, model: str, api: str, seconds: float) -> None:
        self._runtime.labels(model, api, "TF1").observe(seconds * 1e6)

    def render(self) -> bytes:
        return generate_latest(self._registry)
