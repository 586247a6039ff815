"""Classifiers from a few labeled rows and many unlabeled ones.

Names are imported on first use, so that `import bbtf` doesn't start TensorFlow.
"""

import importlib
from typing import Any

from bbtf.errors import InputError

__version__ = "0.1.0"
FORMAT_VERSION = 1
"""Of a run folder, and of the description in its SavedModel."""
__all__ = ["Classifier", "InputError", "Recipe", "features", "layers", "load", "models", "serving", "zoo"]

_HOMES = {"Classifier": "bbtf.estimator", "load": "bbtf.estimator", "Recipe": "bbtf.recipe"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    if name in __all__:
        return importlib.import_module(f"bbtf.{name}")
    raise AttributeError(f"module 'bbtf' has no attribute {name!r}")
