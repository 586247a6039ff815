"""Serve SavedModels over gRPC and REST, with TF Serving's protocol, flags and config files."""

import argparse
import dataclasses
import gc
import logging
import os
import signal
import time
from typing import Any

from bbtf.cli.quiet import start_tensorflow
from bbtf.serving.options import Options

log = logging.getLogger(__name__)


def boolean(text: str) -> bool:
    return ["false", "true", "0", "1"].index(text.lower()) % 2 == 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "bbtf serve --model_base_path PATH [--model_name NAME] [--port N] [--rest_api_port N] ..."
    forms: dict[Any, dict[str, Any]] = {
        str: {"metavar": "TEXT"},
        int: {"type": int, "metavar": "N"},
        float: {"type": float, "metavar": "N"},
    }
    switch = {"type": boolean, "nargs": "?", "const": True, "metavar": "true|false"}
    for flag in dataclasses.fields(Options):
        text = flag.metadata["help"] + (f" (default: {str(flag.default).lower()})" if flag.default else "")
        parser.add_argument(f"--{flag.name}", default=flag.default, help=text, **forms.get(flag.type, switch))


def read_options(args: argparse.Namespace) -> Options:
    return Options(**{flag.name: getattr(args, flag.name) for flag in dataclasses.fields(Options)})


def run(args: argparse.Namespace) -> None:
    options = read_options(args)
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # oneDNN compiles kernels for each new batch size, which costs a small model more than it saves.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    start_tensorflow()
    from bbtf.serving.server import Server

    gc.freeze()  # Or every full collection would stall all requests while it walks TensorFlow's modules.
    server = Server(options)
    if options.file_system_poll_wait_seconds > 0 and (empty := server.empty_base_paths()):
        log.info("Waiting for a first version in %s", ", ".join(empty))
        while server.empty_base_paths():
            time.sleep(options.file_system_poll_wait_seconds)

    with server:
        signals: list[int] = []  # A handler must not take locks, so it can't set an Event.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda received, frame: signals.append(received))
        if server.port:
            print(f"gRPC on {options.address(server.port)}", flush=True)
        if options.grpc_socket_path:
            print(f"gRPC on unix:{options.grpc_socket_path}", flush=True)
        if server.rest_api_port:
            print(f"REST on {options.address(server.rest_api_port)}", flush=True)
        while not signals:
            time.sleep(0.1)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)  # A second signal ends the process at once.
        log.info("Finishing the requests in progress")
