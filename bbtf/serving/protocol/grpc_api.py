"""PredictionService and ModelService over gRPC, with standard health and reflection."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from tensorflow_serving.apis import model_service_pb2, prediction_service_pb2

from bbtf.errors import InputError
from bbtf.serving.config import read_credentials
from bbtf.serving.options import Options
from bbtf.serving.service import Service, model_spec
from bbtf.serving.status import ServingError, cannot_listen

SPARE_THREADS = 16
"""They refuse requests and answer health checks while all the others are busy."""
MAX_WAITING_CALLS = 10_000

_SERVICES = (
    prediction_service_pb2.DESCRIPTOR.services_by_name["PredictionService"],
    model_service_pb2.DESCRIPTOR.services_by_name["ModelService"],
)


class GrpcApi:
    """Answers for `service`, from `start` to `stop`."""

    def __init__(self, service: Service) -> None:
        self._service, options = service, service.options
        self._credentials = read_credentials(options.ssl_config_file)
        threads = options.grpc_max_threads + SPARE_THREADS
        pool, arguments = ThreadPoolExecutor(threads, "bbtf-grpc"), _channel_arguments(options)
        self._server = grpc.server(pool, options=arguments, maximum_concurrent_rpcs=threads + MAX_WAITING_CALLS)
        self._health = health.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        for described in _SERVICES:
            handlers = {method.name: self._handler(method) for method in described.methods}
            self._server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(described.full_name, handlers)])
            for name in (described.name, described.full_name):
                self._health.set(name, health_pb2.HealthCheckResponse.SERVING)
        names = [described.full_name for described in _SERVICES]
        reflection.enable_server_reflection([*names, health.SERVICE_NAME, reflection.SERVICE_NAME], self._server)

    def start(self) -> int:
        """Gives the port, or 0 if there is only a Unix socket."""
        options = self._service.options
        port = self._listen(options.address(options.port)) if options.port or not options.grpc_socket_path else 0
        try:
            if path := options.grpc_socket_path:
                with socket.socket(socket.AF_UNIX) as probe:
                    if probe.connect_ex(path) == 0:  # gRPC would take the path from its owner.
                        raise cannot_listen(path)
                self._listen(f"unix:{path}")
        finally:
            self._server.start()  # Only a server that has started gives its port back when it is stopped.
        return port

    def stop(self, grace: float) -> threading.Event:
        """Refuses new calls at once. The event is set when those in progress have ended."""
        self._health.enter_graceful_shutdown()
        return self._server.stop(grace)

    def _listen(self, address: str) -> int:
        try:
            if self._credentials:
                return self._server.add_secure_port(address, self._credentials)
            return self._server.add_insecure_port(address)
        except RuntimeError:
            tls = ", or the TLS key and certificate are bad" if self._credentials else ""
            raise cannot_listen(address, tls) from None

    def _handler(self, method: Any) -> grpc.RpcMethodHandler:
        request_type, api, service = GetMessageClass(method.input_type), method.name, self._service

        # Messages are parsed here, not by gRPC, which would do it on the one thread that serves every connection.
        def handle(data: bytes, context: Any) -> bytes:
            deadline = time.monotonic() + context.time_remaining()
            try:
                request = request_type.FromString(data)
                with service.admitted(api, "GRPC", model_spec(request).name):
                    return service.answer(api, request, deadline).SerializeToString()
            except DecodeError:
                return context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"the request is not a {request_type.__name__}")
            except ServingError as error:
                return context.abort(error.code, str(error))

        return grpc.unary_unary_rpc_method_handler(handle)


def _channel_arguments(options: Options) -> list[tuple[str, int | str]]:
    arguments: dict[str, int | str] = {
        "grpc.so_reuseport": 0,  # Or a second server would silently share the port.
        "grpc.max_receive_message_length": options.max_request_bytes,
    }
    for pair in filter(None, options.grpc_channel_arguments.split(",")):
        key, equals, value = pair.partition("=")
        if not key or not equals:
            raise InputError(f"--grpc_channel_arguments takes KEY=VALUE pairs, not {pair!r}")
        try:
            arguments[key] = max(min(int(value), 2**31 - 1), -(2**31))
        except ValueError:
            arguments[key] = value
    return list(arguments.items())
