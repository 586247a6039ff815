"""The two kinds of step that a recipe is made of."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias

import pydantic
import tf_keras

from bbtf.training.context import Context

if TYPE_CHECKING:
    from bbtf.training.problem import Problem

Fitted: TypeAlias = tf_keras.layers.Layer | Sequence[tf_keras.layers.Layer]
"""A layer, or several to apply in turn."""

Chain = tuple[tf_keras.layers.Layer, ...]


class Settings(pydantic.BaseModel):
    """Typed and frozen. The docstring under a field is its description in `bbtf zoo NAME`."""

    model_config = pydantic.ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )

    @pydantic.field_validator("*", mode="wrap")
    @classmethod
    def _as_typed(cls, value: Any, validate: pydantic.ValidatorFunctionWrapHandler) -> Any:
        """Lets `none` stand for null, which TOML lacks, and one value for a list of one."""
        try:
            return validate(value)
        except pydantic.ValidationError:
            with suppress(pydantic.ValidationError):
                return validate(None if str(value).lower() == "none" else [value])
            raise


class Step(Settings):
    """Settings that fit to a Keras layer."""

    takes: ClassVar[Literal["vectors", "images", "anything", "inputs"]] = "vectors"
    """Images are flattened for a step that takes vectors. One that takes the raw inputs comes first in its chain."""
    uses_labels: ClassVar[bool] = True
    """A step that doesn't is given the pool alone, and is fitted once for all folds."""
    random: ClassVar[bool] = True
    """Whether another seed gives another layer. If not, the members of a vote share one."""
    lengthy: ClassVar[bool] = False
    """Whether it goes on for as long as a time limit lets it, as every step with a `Schedule` does. See `budget`."""

    @classmethod
    def kind(cls) -> str:
        """Its name in `--set` and in config files: the class's name, as in `sparse-filtering`."""
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", cls.__name__).lower()

    def fit(self, data: "Problem", context: Context) -> Fitted:
        raise NotImplementedError


class FeatureLearner(Step):
    """Fits to a layer that maps rows to features. One that reads `data.x` or `data.y` sets `uses_labels`."""

    uses_labels: ClassVar[bool] = False


class Predictor(Step):
    """A classifier. Fits to layers that end in `data.classes` probabilities, even if a class has no row.

    The input of its last layer is the model's embedding.
    """

    chooses: ClassVar[bool] = False
    """Whether `candidates` gives several, to be blended by their out-of-fold predictions."""

    def candidates(self, data: "Problem", context: Context) -> dict[str, Chain]:
        """Whole chains by name, from the raw inputs to probabilities."""
        return {self.kind(): data.chain + data.fit(self, context)}
