"""Work that several threads want, and one does."""

import threading
from collections.abc import Callable
from typing import Any


class Once:
    """Calling it computes a key's value the first time. Threads that ask for the same key meanwhile wait for it."""

    def __init__(self) -> None:
        self._values: dict[object, Any] = {}
        self._locks: dict[object, threading.Lock] = {}

    def __call__(self, key: object, compute: Callable[[], Any]) -> Any:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._values:
                self._values[key] = compute()
            return self._values[key]
