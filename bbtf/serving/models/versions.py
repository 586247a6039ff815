"""Which versions of one model are on disk, and which of them serve."""

import logging
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import tensorflow as tf
from grpc import StatusCode
from tensorflow_serving.apis.get_model_status_pb2 import ModelVersionStatus

from bbtf.serving.models.inference import warm_up
from bbtf.serving.models.saved_model import WARMUP_FILE, load_error
from bbtf.serving.models.servable import Servable
from bbtf.serving.options import Options
from bbtf.serving.status import ServingError

log = logging.getLogger(__name__)

Loader = Callable[[str, int, str], Servable]
"""Takes a model's name, a version's number and its folder."""


class Loaded(NamedTuple):
    """A ModelConfig and its loaded versions. It is replaced whole, so a request never sees half of a change."""

    config: Any
    servables: dict[int, Servable]


@dataclass
class _Attempts:
    """The tries at loading a version since its files last changed."""

    files: object
    failures: int = 0
    retry_at: float = 0
    error: str = ""


class Versions:
    """The versions of the ModelConfig `config`, which `load` loads with the retries and warm-up of `options`.

    Any thread may read `serving` and `statuses`. One thread at a time may call the methods.
    """

    def __init__(self, config: Any, load: Loader, options: Options) -> None:
        self.serving = Loaded(config, {})
        self.statuses: dict[int, Any] = {}
        """A ModelVersionStatus for each version that was ever tried."""
        self._load, self._options = load, options
        self._attempts: dict[int, _Attempts] = {}

    def prepare(self, config: Any, *, polling: bool) -> Loaded:
        """Loads the versions that the policy asks for. They don't serve until `commit`.

        When `polling`, a version loads only if its files have stayed the same since the last call.
        """
        wanted, policy = wanted_versions(config), config.model_version_policy
        choice = policy.WhichOneof("policy_choice")
        most = len(wanted) if choice in ("all", "specific") else max(policy.latest.num_versions, 1)
        current = self.serving.servables if config.base_path == self.serving.config.base_path else {}
        chosen: dict[int, Servable] = {}
        for number in sorted(wanted, reverse=True):
            if len(chosen) == most:
                break
            if servable := current.get(number) or self._try(config.name, number, wanted[number], polling):
                chosen[number] = servable
        if wanted and not chosen:
            if polling:  # What serves now stays until something can replace it.
                return self.serving
            reason = self._attempts[max(wanted)].error
            raise ServingError(StatusCode.UNKNOWN, f"model {config.name!r} can't be loaded: {reason}")
        return Loaded(config, chosen)

    def commit(self, loaded: Loaded) -> None:
        before, self.serving = self.serving, loaded
        for number, status in self.statuses.items():
            status.state = status.AVAILABLE if number in loaded.servables else status.END
        if before.servables.keys() != loaded.servables.keys():
            log.info("Model %r serves versions %s", loaded.config.name, sorted(loaded.servables))

    def _try(self, name: str, number: int, path: str, polling: bool) -> Servable | None:
        files, attempts = _list_files(path), self._attempts.get(number)
        if attempts is None or attempts.files != files:
            attempts = self._attempts[number] = _Attempts(files)
            if polling:
                return None
        if attempts.failures > self._options.max_num_load_retries or time.monotonic() < attempts.retry_at:
            return None
        status = ModelVersionStatus(version=number, state="LOADING", status={})
        if number not in self.serving.servables:  # Under a new base path, a number may be that of a serving version.
            self.statuses[number] = status
        try:
            servable, warmup = self._load(name, number, path), os.path.join(path, WARMUP_FILE)
            if self._options.enable_model_warmup and tf.io.gfile.exists(warmup):
                warm_up(servable, warmup)
            if _list_files(path) != files:
                raise ValueError("its files changed while it was loading")
        except Exception as error:
            attempts.failures += 1
            attempts.retry_at = time.monotonic() + self._options.load_retry_interval_micros / 1e6
            failure, status.state = load_error(error), status.END
            status.status.error_code = failure.code.value[0]
            status.status.error_message = attempts.error = str(failure)
            log.warning("Version %d of model %r can't be loaded: %s", number, name, failure)
            return None
        del self._attempts[number]
        return servable


def wanted_versions(config: Any) -> dict[int, str]:
    """The folder of each version that a ModelConfig's policy allows."""
    found, policy = list_versions(config.base_path), config.model_version_policy
    return {n: path for n, path in found.items() if not policy.HasField("specific") or n in policy.specific.versions}


def list_versions(base_path: str) -> dict[int, str]:
    """The folder of each version."""
    try:
        names = [name.rstrip("/") for name in tf.io.gfile.listdir(base_path)]
    except tf.errors.OpError:
        raise ServingError(StatusCode.UNKNOWN, f"{base_path} is not a folder that can be read") from None
    found = {int(name): name for name in names if re.fullmatch("[0-9]+", name) and int(name) < 2**63}
    if not found and {"saved_model.pb", "saved_model"} & set(names):
        message = f"{base_path} is one model, not a folder of numbered versions; see `bbtf export`"
        raise ServingError(StatusCode.UNKNOWN, message)
    return {number: os.path.join(base_path, name) for number, name in found.items()}


def _list_files(path: str) -> list[tuple[str, int, int]] | None:
    try:
        files = [os.path.join(folder, name) for folder, _, names in tf.io.gfile.walk(path) for name in names]
        return sorted((file, (stat := tf.io.gfile.stat(file)).length, stat.mtime_nsec) for file in files)
    except tf.errors.OpError:  # Someone is moving its files.
        return None
