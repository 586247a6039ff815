"""Every model that the server holds, and changes to that list."""

import gc
import logging
import threading
from typing import Any

from grpc import StatusCode
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusResponse

from bbtf.serving.models.servable import Servable
from bbtf.serving.models.versions import Loaded, Loader, Versions
from bbtf.serving.options import Options
from bbtf.serving.status import ServingError, invalid

log = logging.getLogger(__name__)


class Registry:
    """Models by name. `load` loads a version, and `options` are the server's."""

    def __init__(self, load: Loader, options: Options) -> None:
        self._load, self._options = load, options
        self._models: dict[str, Versions] = {}
        self._changing = threading.Lock()
        self._faults: dict[str, str] = {}
        self._last_serving: set[tuple[str, int]] = set()

    def __contains__(self, name: str) -> bool:
        return name in self._models

    def find(self, spec: Any) -> Servable:
        if not spec.name:
            raise invalid("the request's model_spec must name a model")
        model, choice = self._models.get(spec.name), spec.WhichOneof("version_choice")
        config, servables = model.serving if model else (None, {})
        number = spec.version.value if choice == "version" else max(servables, default=-1)
        if choice == "version_label":
            if config is None or spec.version_label not in config.version_labels:
                raise invalid(f"Unrecognized servable version label: {spec.version_label!r}")
            number = config.version_labels[spec.version_label]
        if number not in servables:
            version = f" version {number}" if choice else ""
            raise ServingError(StatusCode.NOT_FOUND, f"Servable not found for request: model {spec.name!r}{version}")
        return servables[number]

    def status(self, request: Any) -> Any:
        if not request.HasField("model_spec"):
            raise invalid("the request has no model_spec")
        spec = request.model_spec
        statuses = dict(model.statuses) if (model := self._models.get(spec.name)) else {}
        numbers = statuses.keys() & {spec.version.value} if spec.HasField("version") else statuses
        if not numbers:
            raise ServingError(StatusCode.NOT_FOUND, f"Could not find such a version of model {spec.name!r}")
        return GetModelStatusResponse(model_version_status=map(statuses.get, sorted(numbers, reverse=True)))

    def apply(self, configs: dict[str, Any]) -> None:
        """Replaces the list of models with these ModelConfigs, wholly or not at all."""
        with self._changing:
            models, prepared = {}, {}
            try:
                for name, config in configs.items():
                    known = self._models.get(name)
                    models[name] = known or Versions(config, self._load, self._options)
                    if not known or known.serving.config != config:  # The others' folders are for `poll` to judge.
                        prepared[name] = models[name].prepare(config, polling=False)
                        self._check(known.serving.config if known else None, prepared[name])
            except ServingError:
                for model in models.values():
                    model.commit(model.serving)
                raise
            for name, loaded in prepared.items():
                models[name].commit(loaded)
            self._models = models

    def poll(self) -> None:
        """Looks for versions that have come or gone. A fault in one model's folder doesn't hold up the others."""
        with self._changing:
            self._free_memory()
            for name, model in self._models.items():
                try:
                    model.commit(model.prepare(model.serving.config, polling=True))
                    self._faults.pop(name, None)
                except ServingError as error:
                    if self._faults.get(name) != str(error):
                        log.warning("Model %r keeps its versions, since %s", name, error)
                    self._faults[name] = str(error)

    def _check(self, earlier: Any, prepared: Loaded) -> None:
        """`earlier` is the ModelConfig that this one replaces, or None."""
        config, name, before = prepared.config, prepared.config.name, earlier.version_labels if earlier else {}
        if not prepared.servables and (earlier is None or earlier.base_path != config.base_path):
            reason = f"{config.base_path} has no version that the policy asks for"
            raise ServingError(StatusCode.UNKNOWN, f"model {name!r} can't be loaded: {reason}")
        for number in sorted(set(config.model_version_policy.specific.versions) - prepared.servables.keys()):
            log.warning("Model %r can't serve version %d, which its policy asks for", name, number)
        for label, number in config.version_labels.items():
            unchanged = label in before and before[label] == number
            allowed = label not in before and self._options.allow_version_labels_for_unavailable_models
            if number not in prepared.servables and not unchanged and not allowed:
                message = f"label {label!r} of model {name!r} points at version {number}, which is not available"
                raise ServingError(StatusCode.FAILED_PRECONDITION, message)

    def _free_memory(self) -> None:
        """An unloaded graph is full of cycles, and a busy server can go a long time without a full collection."""
        serving = {(name, number) for name, model in self._models.items() for number in model.serving.servables}
        if self._last_serving - serving:
            gc.collect()
        self._last_serving = serving
