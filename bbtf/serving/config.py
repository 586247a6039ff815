"""Reads and checks TF Serving's config files, which are protocol buffers in text form."""

import os
from pathlib import Path
from typing import Any

import grpc
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import TENSORFLOW, ModelServerConfig

from bbtf.errors import InputError
from bbtf.serving.models.batching import BatchSettings
from bbtf.serving.options import Options
from bbtf.serving.protocol import messages
from bbtf.serving.status import invalid

METRICS_PATH = "/monitoring/prometheus/metrics"


def _read(path: str, message_type: Any, *, secret: bool = False) -> Any:
    try:
        return text_format.Parse(Path(path).read_text("utf-8"), message_type())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not a text file") from None
    except text_format.ParseError as error:
        reason = f"line {error.GetLine()}" if secret else str(error)[:300]  # The parser quotes the line.
        raise InputError(f"{path}: not a {message_type.__name__} in text form: {reason}") from None


def read_models(options: Options) -> Any:
    """The ModelServerConfig that the flags stand for."""
    if options.model_config_file:
        return _read(options.model_config_file, ModelServerConfig)
    config, path = ModelServerConfig(), options.model_base_path
    path = path if "://" in path else os.path.abspath(path)
    config.model_config_list.config.add(name=options.model_name, base_path=path, model_platform="tensorflow")
    return config


def check_models(config: Any) -> dict[str, Any]:
    """A ModelServerConfig's entries, by name."""
    if config.WhichOneof("config") != "model_config_list":
        raise invalid("the config must hold a model_config_list")
    entries = {}
    for entry in config.model_config_list.config:
        if not entry.name or entry.name in entries:
            raise invalid(f"each model needs a name of its own, but one is called {entry.name!r}")
        if not os.path.isabs(entry.base_path) and "://" not in entry.base_path:
            raise invalid(f"model {entry.name!r}: base_path must be absolute, not {entry.base_path!r}")
        if (entry.model_platform, entry.model_type) not in (("tensorflow", 0), ("", TENSORFLOW)):
            raise invalid(f"model {entry.name!r}: model_platform must be 'tensorflow', not {entry.model_platform!r}")
        if entry.HasField("logging_config"):
            raise invalid(f"model {entry.name!r}: logging_config is not supported")
        entries[entry.name] = entry
    return entries


def read_batching(path: str) -> BatchSettings:
    if not path:
        return BatchSettings()
    given = _read(path, messages.BatchingParameters)
    values: dict[str, Any] = {}
    for name in ("max_batch_size", "batch_timeout_micros", "max_enqueued_batches", "num_batch_threads"):
        if given.HasField(name):
            values[name] = getattr(given, name).value
    if given.enable_large_batch_splitting.value and given.HasField("max_execution_batch_size"):
        values["max_batch_size"] = given.max_execution_batch_size.value
    for name, value in values.items():
        if not (low := 0 if name == "batch_timeout_micros" else 1) <= value < 2**31:
            raise InputError(f"{path}: {name} must be from {low} to {2**31 - 1}, not {value}")
    sizes = list(given.allowed_batch_sizes)
    largest = values.setdefault("max_batch_size", sizes[-1] if sizes else BatchSettings.max_batch_size)
    if sizes and (sizes != sorted(set(sizes)) or sizes[0] < 1 or sizes[-1] != largest):
        raise InputError(f"{path}: allowed_batch_sizes must rise to the batch size of {largest}, not {sizes}")
    return BatchSettings(**values, allowed_batch_sizes=tuple(sizes))


def read_metrics_path(path: str) -> str | None:
    """Where the REST port serves metrics, or None if they are off."""
    if not path:
        return METRICS_PATH
    given = _read(path, messages.MonitoringConfig).prometheus_config
    if given.path and not given.path.startswith("/"):
        raise InputError(f"{path}: the path must start with a slash, not {given.path!r}")
    return (given.path or METRICS_PATH) if given.enable else None


def read_credentials(path: str) -> grpc.ServerCredentials | None:
    if not path:
        return None
    given = _read(path, messages.SSLConfig, secret=True)
    for name in ("server_key", "server_cert", *(["custom_ca"] if given.client_verify else [])):
        if "-----BEGIN" not in getattr(given, name):
            raise InputError(f"{path}: {name} must hold PEM text (not the name of a file)")
    pair = given.server_key.encode(), given.server_cert.encode()
    return grpc.ssl_server_credentials([pair], given.custom_ca.encode() or None, given.client_verify)
