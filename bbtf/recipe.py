"""A chain of feature learners and a classifier, and its form in config files."""

import difflib
from collections.abc import Mapping
from typing import Any, TypeVar

import pydantic
import tf_keras
from pydantic import Field, PositiveInt

from bbtf import features, models
from bbtf.data import Schema
from bbtf.errors import InputError
from bbtf.imports import class_path, find_class
from bbtf.training import Context, FeatureLearner, Predictor, Problem, Schedule, Settings, Step
from bbtf.training.step import KINDS

S = TypeVar("S", bound=Settings)


class Recipe(Settings):
    """Feature learners, applied in turn, and a classifier. A Keras layer may stand among the learners."""

    features: tuple[FeatureLearner, ...] = ()
    """Applied in turn, after `columns` unless they start with a step that reads the raw inputs."""
    classifier: Predictor
    """Gives the probabilities."""
    members: PositiveInt = 1
    """Copies of the chain, each with its own seed, whose probabilities are averaged."""
    folds: int = Field(5, ge=2)
    """For out-of-fold predictions."""

    @pydantic.field_validator("features", mode="before")
    @classmethod
    def _wrap_layers(cls, steps: Any) -> Any:
        return [features.KerasLayer(layer=s) if isinstance(s, tf_keras.layers.Layer) else s for s in steps]

    @property
    def steps(self) -> tuple[Step, ...]:
        return (*self.features, self.classifier)

    @property
    def input(self) -> str:
        if isinstance(self.classifier, models.NgramSvm):
            return "text"
        if any(isinstance(step, features.Pretrained) for step in self.features):
            return "text or images"
        return "images" if any(step.takes == "images" for step in self.steps) else "vectors"

    def parts(self) -> dict[str, Step]:
        """The steps by their names in `--set`: the kind, then `kind-2` for a second of that kind."""
        kinds = [step.kind() for step in self.steps]
        counts = [kinds[: index + 1].count(kind) for index, kind in enumerate(kinds)]
        return {k if n == 1 else f"{k}-{n}": step for k, n, step in zip(kinds, counts, self.steps, strict=True)}

    def fit_features(self, data: Problem, context: Context) -> Problem:
        """The rows as the classifier gets them. Under a time limit, a network gets the largest share."""
        if self.steps[0].takes != "inputs":
            data = data.after(features.Columns(), context=context)
        claims = [3 if isinstance(step, Schedule) else 2 * step.lengthy for step in self.steps]
        for index, (name, step) in enumerate(list(self.parts().items())[:-1]):
            own = context.share(max(claims[index], 1) / (sum(claims[index:]) + 1))
            data = data.after(step, context=own, name=name)
        return data

    def has(self, key: str) -> bool:
        return key in ("members", "folds") or any(key in (full, full.split(".")[1]) for full in self._keys())

    def _keys(self) -> list[str]:
        return [f"{name}.{field}" for name, step in self.parts().items() for field in type(step).model_fields]

    def with_settings(self, settings: Mapping[str, Any]) -> "Recipe":
        """A copy with changes. A key is `part.setting`, or a bare setting of the classifier or of just one learner."""
        parts, own = self.parts(), {"members": self.members, "folds": self.folds}
        changes: dict[str, dict[str, Any]] = {name: {} for name in parts}
        known = self._keys()
        for key, value in settings.items():
            if key in own:
                own[key] = value
                continue
            matches = [full for full in known if key in (full, full.split(".")[1])]
            if not matches:
                close = difflib.get_close_matches(key, [*own, *known, *(full.split(".")[1] for full in known)], 1)
                raise InputError(
                    f"unknown setting {key!r}; " + (f"did you mean {close[0]!r}?" if close else "see `bbtf zoo NAME`")
                )
            name, field = matches[-1].split(".")
            if len(matches) > 1 and parts[name] is not self.classifier:
                raise InputError(f"the setting {key!r} is ambiguous: write {' or '.join(matches)}")
            changes[name][field] = value
        *learners, classifier = (_make(type(step), dict(step) | changes[name]) for name, step in parts.items())
        return _make(Recipe, {"features": learners, "classifier": classifier, **own})

    def pinned(self, schema: Schema) -> "Recipe":
        """See `Step.pinned`."""
        *learners, classifier = (step.pinned(schema) for step in self.steps)
        return self.model_copy(update={"features": tuple(learners), "classifier": classifier})

    def to_json(self) -> dict[str, Any]:
        def describe(step: Step) -> dict[str, Any]:
            kind = step.kind() if KINDS.get(step.kind()) is type(step) else class_path(type(step))
            return {"kind": kind, **step.model_dump(mode="json")}

        return dict(self) | {"features": [describe(s) for s in self.features], "classifier": describe(self.classifier)}

    @classmethod
    def from_json(cls, stored: Any) -> "Recipe":
        if (
            not isinstance(stored, dict)
            or "classifier" not in stored
            or not isinstance(stored.get("features", []), list)
        ):
            raise InputError("a recipe is a table with a `classifier`, and a list of `features` if it has any")
        learners = [_step(step) for step in stored.get("features", [])]
        return _make(cls, stored | {"features": learners, "classifier": _step(stored["classifier"])})


def _step(stored: Any) -> Step:
    """From a kind alone, or a table with `kind` and settings. A user's own kind is `module:Class`."""
    settings = dict(stored) if isinstance(stored, dict) else {"kind": stored}
    kind = str(settings.pop("kind", None))
    if kind not in KINDS and ":" not in kind:
        raise InputError(f"unknown kind of step {kind!r}; use module:Class or one of {', '.join(sorted(KINDS))}")
    return _make(KINDS.get(kind) or find_class(kind, Step), settings)


def _make(cls: type[S], settings: dict[str, Any]) -> S:
    try:
        return cls(**settings)
    except pydantic.ValidationError as error:
        first, name = error.errors()[0], cls.kind() if issubclass(cls, Step) else "recipe"
        place = ".".join([name, *map(str, first["loc"][:1])])
        if first["type"] == "extra_forbidden":
            raise InputError(f"unknown setting {place!r}") from None
        raise InputError(f"setting {place} = {first['input']!r}: {first['msg']}") from None
