"""The base of everything that `--set` and config files can change."""

from contextlib import suppress
from typing import Any

import pydantic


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
