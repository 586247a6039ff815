"""Everything that decides a model apart from its data, and reading it from a config file."""

import json
import math
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt, TypeAdapter

from bbtf.auto import Policy
from bbtf.clock import Clock, Counts
from bbtf.data import TrainingData
from bbtf.data.names import listed
from bbtf.errors import InputError
from bbtf.evaluation.metrics import METRICS, Metric, MetricName, positive_class
from bbtf.recipe import Recipe
from bbtf.training import Context, Resources
from bbtf.zoo import lookup

_CHOICES = {"model", "recipe", "set", "metric", "positive", "seed", "estimate", "time_limit", "policy"}
LIMIT_USED = 0.97


@dataclass(frozen=True)
class Job:
    """The arguments of `Classifier` and the options of `bbtf train` that decide the model.

    Args:
        model: The recipe's name in the zoo, or `custom`.
        counts: What the time limit led to in the run that this job repeats. They go before the clock.
    """

    model: str
    recipe: Recipe
    metric: MetricName = "accuracy"
    positive: str | None = None
    seed: int = 0
    estimate: bool = False
    time_limit: float | None = None
    counts: Counts | None = None

    def __post_init__(self) -> None:
        if self.metric not in METRICS:
            raise InputError(f"metric must be one of {', '.join(METRICS)}, not {self.metric!r}")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise InputError(f"seed must be a whole number from 0 up, not {self.seed!r}")
        if self.time_limit is not None and not (isinstance(self.time_limit, Real) and 0 < self.time_limit < math.inf):
            raise InputError(f"time_limit must be a number of seconds above 0, not {self.time_limit!r}")
        try:
            TypeAdapter(dict[str, list[NonNegativeInt]] | None).validate_python(self.counts, strict=True)
        except ValueError:
            raise InputError("counts must be those of a run's config.json: lists of whole numbers, by step") from None

    @classmethod
    def resolve(
        cls,
        model: str | Recipe | None = None,
        settings: Mapping[str, Any] | None = None,
        config: Mapping[str, Any] | None = None,
        **choices: Any,
    ) -> "Job":
        """What is given here, unless it is None, goes before what `config` says."""
        config = dict(config or {})
        if isinstance(model, Recipe):
            name, recipe = "custom", model
        elif "recipe" in config and model in (None, config.get("model")):
            name, recipe = config.get("model", "custom"), Recipe.from_json(config["recipe"])
        else:
            name = str(model or config.get("model", "auto"))
            recipe = lookup(name).recipe
        if isinstance(recipe.classifier, Policy):
            recipe = recipe.with_settings(config.get("policy") or {})
        if (pretrained := choices.pop("pretrained", None)) is not None:
            recipe = _with_encoder(recipe, os.fspath(pretrained))
        recipe = recipe.with_settings(_dotted(config.get("set", {}))).with_settings(settings or {})
        stored = {key: config[key] for key in _CHOICES - {"model", "recipe", "set", "policy"} if key in config}
        chosen = stored | {key: value for key, value in choices.items() if value is not None}
        if chosen.get("positive") is not None:
            chosen["positive"] = str(chosen["positive"])
        job = cls(name, recipe, **chosen, counts=config.get("counts"))
        same = all(
            config.get(key) == value for key, value in json.loads(json.dumps(job.to_json())).items() if key != "counts"
        )
        return job if same and choices.get("time_limit") is None else replace(job, counts=None)

    def to_json(self) -> dict[str, Any]:
        recipe, policy = self.recipe.to_json(), None
        if isinstance(self.recipe.classifier, Policy):
            policy = recipe["classifier"]
            recipe["classifier"] = {"kind": policy.pop("kind")}
        limit = self.time_limit and float(self.time_limit)
        return vars(self) | {"recipe": recipe, "policy": policy, "seed": int(self.seed), "time_limit": limit}

    def context(self, data: TrainingData, resources: Resources, clock: Clock, reserve: float = 0) -> Context:
        """The time limit runs from the clock's start, and leaves `reserve` seconds for what follows the fit."""
        positive, labels = positive_class(data.classes, self.positive), listed(data.classes, 20)
        if self.metric == "map" and data.labeled.groups is None:
            raise InputError("the metric map ranks rows within groups: name their column with --group")
        if positive is None and (self.metric == "map" or self.positive is not None):
            raise InputError(f"--positive must name the class that the metric map ranks first, one of {labels}")
        if self.time_limit:
            clock = Clock(clock.start, clock.start + LIMIT_USED * self.time_limit - reserve, self.counts or {})
        return Context(int(self.seed), Metric(self.metric, positive), resources, clock)


def _with_encoder(recipe: Recipe, name: str) -> Recipe:
    if recipe.has("auto.pretrained"):
        return recipe.with_settings({"auto.pretrained": name})
    if recipe.has("pretrained.models") != (name != "none") and name != "auto":
        raise InputError(f"pretrained can't be {name!r} for this recipe: it is for auto and the step `pretrained`")
    return recipe if name in ("auto", "none") else recipe.with_settings({"pretrained.models": name.split(",")})


def read_config(path: Path) -> dict[str, Any]:
    """TOML, or JSON such as a run's config.json."""
    try:
        config = (json.loads if path.suffix.lower() == ".json" else tomllib.loads)(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    if not isinstance(config, dict) or not all(isinstance(config.get(key) or {}, dict) for key in ("set", "policy")):
        raise InputError(f"{path}: a config, and its `set` and `policy`, must be a table of keys and values")
    if "format_version" not in config and (unknown := sorted(set(config) - _CHOICES)):
        raise InputError(f"{path}: unknown key {unknown[0]!r}; a config has {', '.join(sorted(_CHOICES))}")
    return config


def _dotted(settings: Mapping[str, Any]) -> dict[str, Any]:
    """TOML reads `pca.components = 9` as a table within a table."""
    flat = {key: value for key, value in settings.items() if not isinstance(value, dict)}
    return flat | {
        f"{part}.{key}": value for part in settings if part not in flat for key, value in settings[part].items()
    }
