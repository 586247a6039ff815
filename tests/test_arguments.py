"""Every public class says what each of its arguments means."""

import dataclasses
import inspect
import re

import pydantic
import pytest

from bbtf import features, layers, models, serving, training

EXPORTED = [
    getattr(package, name) for package in (features, layers, models, serving, training) for name in package.__all__
]
CLASSES = [value for value in EXPORTED if inspect.isclass(value)]


def undocumented_fields(cls):
    """A subclass that only changes a default needn't repeat the description."""
    fields = [(name, field) for base in cls.__mro__ for name, field in getattr(base, "model_fields", {}).items()]
    return set(cls.model_fields) - {name for name, field in fields if field.description}


def undocumented_arguments(cls):
    """A class that inherits its constructor needn't repeat the `Args:` section."""
    owner = next(base for base in cls.__mro__ if "__init__" in vars(base))
    if not owner.__module__.startswith("bbtf."):
        return set()
    parameters = list(inspect.signature(owner.__init__).parameters.values())[1:]
    names = {p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    if dataclasses.is_dataclass(owner):  # the server's options are described by the help of their flags
        names -= {field.name for field in dataclasses.fields(owner) if field.metadata.get("help")}
    section = inspect.cleandoc(owner.__doc__ or "").partition("Args:\n")[2]
    return names ^ set(re.findall(r"^    (\w+): \S", section, re.MULTILINE))


@pytest.mark.parametrize("cls", CLASSES, ids=lambda cls: f"{cls.__module__}.{cls.__name__}")
def test_a_public_class_documents_its_arguments(cls):
    assert cls.__doc__
    assert not (undocumented_fields(cls) if issubclass(cls, pydantic.BaseModel) else undocumented_arguments(cls))
