"""The server's life: load the models, open the ports, watch for changes, drain."""

import logging
import os
import threading
from collections.abc import Callable
from typing import Any, Self

import tensorflow as tf

from bbtf.errors import InputError
from bbtf.serving.config import check_models, read_models
from bbtf.serving.models.versions import wanted_versions
from bbtf.serving.options import Options
from bbtf.serving.protocol.grpc_api import GrpcApi
from bbtf.serving.protocol.rest_api import RestApi
from bbtf.serving.service import Service

log = logging.getLogger(__name__)


class Server:
    """Serves on background threads from `start` to `stop`, or within a `with` block. It starts only once.

    Args:
        options: The flags of `bbtf serve`.
    """

    port: int
    rest_api_port: int | None = None

    def __init__(self, options: Options) -> None:
        self.options = options
        self._service = Service(options)
        self._grpc = GrpcApi(self._service)
        self._rest: RestApi | None = None
        self._config = read_models(options)
        self._config_fault = ""
        self._stopping = threading.Event()
        self._watchers: list[threading.Thread] = []

    def empty_base_paths(self) -> list[str]:
        """The base paths that are missing or have no version to serve yet. `start` fails while there are any."""
        configs = check_models(self._config).values()
        return [
            entry.base_path for entry in configs if not (tf.io.gfile.exists(entry.base_path) and wanted_versions(entry))
        ]

    def start(self) -> Self:
        """Returns when every model answers."""
        options = self.options
        self._service.registry.apply(check_models(self._config))
        try:
            self.port = self._grpc.start()
            if options.rest_api_port:
                self._rest = RestApi(self._service)
                self.rest_api_port = self._rest.start()
        except BaseException:
            self.stop()
            raise
        if self._rest and options.ssl_config_file:
            log.warning("TLS protects gRPC only: the REST port is unencrypted and asks for no certificate")
        self._every(options.file_system_poll_wait_seconds, self.poll)
        if options.model_config_file:
            self._every(options.model_config_file_poll_wait_seconds, self.reread_config)
        return self

    def stop(self) -> None:
        """Refuses new requests, and gives those in progress `drain_seconds` to end."""
        self._stopping.set()
        drained = self._grpc.stop(self.options.drain_seconds)
        if self._rest:
            self._rest.stop()
            self._rest = None
        drained.wait()
        for watcher in self._watchers:
            watcher.join()

    def poll(self) -> None:
        """Looks at the base paths now. A new version loads once two looks in a row have found the same files."""
        self._service.registry.poll()

    def reread_config(self) -> None:
        """Applies the model config file if it has changed. A bad file is logged, and the models stay as they are."""
        try:
            if (config := read_models(self.options)) != self._config:
                self._service.registry.apply(check_models(config))
                self._config = config
            self._config_fault = ""
        except InputError as error:
            if str(error) != self._config_fault:
                log.warning("The model config was not applied: %s", error)
            self._config_fault = str(error)

    def _every(self, seconds: float, action: Callable[[], None]) -> None:
        def repeat() -> None:
            while not self._stopping.wait(seconds):
                try:
                    action()
                except Exception:
                    log.exception("Looking for changes failed, and will be tried again")

        if seconds > 0:
            self._watchers.append(threading.Thread(target=repeat, name="bbtf-watcher", daemon=True))
            self._watchers[-1].start()

    def __enter__(self) -> Self:
        return self if hasattr(self, "port") else self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()


def serve(base_path: str | os.PathLike[str] = "", name: str = "default", **options: Any) -> Server:
    """Starts a server in this process. `options` are the flags of `bbtf serve`; `port=0` picks a free port."""
    return Server(Options(model_base_path=os.fspath(base_path), model_name=name, **options)).start()
