"""The two kinds of step that a recipe is made of."""

import re
from typing import ClassVar, Literal, Self

from bbtf.data import Schema
from bbtf.training.context import Context
from bbtf.training.problem import Fitted, Problem
from bbtf.training.settings import Settings

KINDS: dict[str, type["Step"]] = {}
"""bbtf's own steps, by their names in config files."""


class Step(Settings):
    """Settings that fit to a Keras layer."""

    takes: ClassVar[Literal["vectors", "images", "anything", "inputs"]] = "vectors"
    """Images are flattened for a step that takes vectors. One that takes the raw `inputs` must come first."""
    uses_labels: ClassVar[bool] = True
    """A step that doesn't is given the pool alone, and is fitted once for all folds."""
    random: ClassVar[bool] = True
    """Whether another seed gives another layer. If not, the members of a vote share one."""
    lengthy: ClassVar[bool] = False
    """Whether it goes on for as long as a time limit lets it, as every step with a `Schedule` does. See `budget`."""
    checkpointed: ClassVar[bool] = True
    """Whether its layers are saved for `--resume`. Those that are large, and on disk anyway, are not."""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: object) -> None:
        if cls.__module__.startswith("bbtf."):
            KINDS[cls.kind()] = cls

    @classmethod
    def kind(cls) -> str:
        """Its name in `--set` and in config files: the class's name, as in `sparse-filtering`."""
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", cls.__name__).lower()

    def pinned(self, schema: Schema) -> Self:
        """The step with exact versions of what it takes from outside, such as a model, for config.json."""
        return self

    def fit(self, data: Problem, context: Context) -> Fitted:
        raise NotImplementedError


class FeatureLearner(Step):
    """Fits to a layer that maps rows to features. One that reads `data.x` or `data.y` sets `uses_labels`."""

    uses_labels: ClassVar[bool] = False


class Predictor(Step):
    """A classifier. Fits to layers that end in `data.classes` probabilities, even if a class has no row.

    The input of its last layer is the model's embedding.
    """

    calibrates: ClassVar[bool] = False
    """Whether it calibrates itself on its training rows, which misleads it if an earlier step has seen their labels."""
