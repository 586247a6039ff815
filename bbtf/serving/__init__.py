"""A server that speaks TF Serving's protocol, and a client for either server.

Names are imported on first use, so that the client doesn't start TensorFlow.
"""

import importlib
from typing import Any

__all__ = ["Client", "Options", "Server", "serve"]

_MODULES = {"Client": "client", "Options": "options", "Server": "server", "serve": "server"}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
