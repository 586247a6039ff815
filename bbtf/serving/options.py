"""The server's settings. Each is a flag of `bbtf serve`, under TF Serving's name where TF Serving has one."""

from dataclasses import dataclass, field, fields
from typing import Any

from bbtf.errors import InputError


def _flag(default: Any, help: str, low: float = 0, high: float = 2**31 - 1) -> Any:
    return field(default=default, metadata={"help": help, "range": (low, high)})


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each argument is described beside its default, and by `bbtf serve --help`."""

    model_base_path: str = _flag("", "the folder that holds the model's numbered versions")
    model_name: str = _flag("default", "the name that clients ask for")
    model_config_file: str = _flag("", "a ModelServerConfig in text form; replaces the two flags above")
    model_config_file_poll_wait_seconds: float = _flag(0, "how often to read that file again; 0 is never")
    file_system_poll_wait_seconds: float = _flag(1, "how often to look for versions; 0 or less is once", low=-1)
    max_num_load_retries: int = _flag(5, "retries of a version that failed to load and hasn't changed")
    load_retry_interval_micros: int = _flag(60_000_000, "the wait between those retries", high=2**63)
    enable_model_warmup: bool = _flag(True, "replay a version's warm-up requests before it serves")
    saved_model_tags: str = _flag("serve", "the tags of the graph to load, separated by commas")
    allow_version_labels_for_unavailable_models: bool = _flag(False, "let a new label name a version not yet loaded")
    enable_remote_config_reload: bool = _flag(False, "let any caller replace the list of models")

    host: str = _flag("127.0.0.1", "the address to listen on; 0.0.0.0 is every interface")
    port: int = _flag(8500, "the gRPC port; 0 picks a free one, or none beside a Unix socket", high=65535)
    rest_api_port: int = _flag(0, "the REST port; 0 is off, and -1 picks a free one", low=-1, high=65535)
    grpc_socket_path: str = _flag("", "a Unix socket to serve gRPC on")
    ssl_config_file: str = _flag("", "an SSLConfig in text form: TLS for gRPC")
    grpc_channel_arguments: str = _flag("", "gRPC settings as KEY=VALUE, separated by commas")
    rest_api_timeout_in_ms: int = _flag(30_000, "the deadline of a REST request; 0 is none")
    rest_api_enable_cors_support: bool = _flag(False, "let web pages from any origin call the REST API")
    monitoring_config_file: str = _flag("", "a MonitoringConfig in text form: moves the metrics or turns them off")
    enable_serialization_as_tensor_content: bool = _flag(False, "reply with raw bytes instead of typed fields")

    enable_batching: bool | None = _flag(None, "true batches every model, false none; unset, only bbtf's models")
    batching_parameters_file: str = _flag("", "BatchingParameters in text form")
    grpc_max_threads: int = _flag(256, "requests in progress, gRPC and REST together; more get UNAVAILABLE", 1, 2**16)
    max_request_bytes: int = _flag(64 * 2**20, "the largest request: as sent, unpacked, and as tensors", low=1)
    max_request_rows: int = _flag(1_000_000, "the most rows or examples in a request", low=1)
    drain_seconds: float = _flag(25, "how long requests in progress may take after SIGTERM")

    tensorflow_intra_op_parallelism: int = _flag(0, "threads within one op; 0 is automatic")
    tensorflow_inter_op_parallelism: int = _flag(0, "threads across ops; 0 runs ops on the request's own thread")
    tensorflow_session_parallelism: int = _flag(0, "sets both of the above")
    per_process_gpu_memory_fraction: float = _flag(0, "the most GPU memory to take, as a share; 0 is no limit", high=1)

    enable_grpc_healthcheck_service: bool = _flag(True, "accepted for compatibility: health is always served")
    xla_cpu_compilation_enabled: bool = _flag(True, "accepted for compatibility: XLA is always available")
    xla_gpu_compilation_enabled: bool = _flag(True, "accepted for compatibility: XLA is always available")

    def __post_init__(self) -> None:
        for flag in fields(self):
            value, (low, high) = getattr(self, flag.name), flag.metadata["range"]
            if flag.type in (int, float) and not low <= value <= high:
                raise InputError(f"--{flag.name} must be from {low} to {high}, not {value}")
        if not self.model_base_path and not self.model_config_file:
            raise InputError("give --model_base_path or --model_config_file")
        if not self.host:
            raise InputError("--host is empty; 0.0.0.0 is every interface")
        if self.batching_parameters_file and self.enable_batching is False:
            raise InputError("--batching_parameters_file has no use with --enable_batching=false")

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"
