"""Keeps the vectors that training has computed, so that all folds and candidates encode each row once."""

import hashlib
import threading
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

REMEMBERED_CELLS = 2**26
"""A quarter of a GiB. Past that nothing is added, since the rows that come first are the ones asked for again."""


class Memory:
    """Vectors by the text, the image file or the image array that they were computed from.

    Args:
        width: The size of a vector.
        step: How many items are encoded in one call.

    Attributes:
        progress: Makes a bar for a total of items. By default it is hidden.
    """

    def __init__(self, width: int, step: int) -> None:
        self.width, self.step = width, step
        self.progress: Callable[[int], tqdm] = partial(tqdm, None, None, disable=True)
        self._vectors: dict[Hashable, np.ndarray] = {}
        self._lock = threading.Lock()

    def vectors(self, items: np.ndarray, encode: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """A vector for each item. `encode` is given indices of those that are new."""
        keys = [_key(item) for item in items]
        # Folds run side by side and want the same rows, so one encodes them while the others wait.
        with self._lock:
            unseen = {key: index for index, key in enumerate(keys) if key not in self._vectors}
            new = dict(zip(unseen, self._encoded(np.array(list(unseen.values())), encode), strict=True))
            if (len(self._vectors) + len(new)) * self.width <= REMEMBERED_CELLS:
                self._vectors |= new
        vectors = [new[key] if key in new else self._vectors[key] for key in keys]
        return np.array(vectors, np.float32).reshape(len(keys), self.width)

    def _encoded(self, indices: np.ndarray, encode: Callable[[np.ndarray], np.ndarray]) -> Iterator[np.ndarray]:
        with self.progress(len(indices)) if len(indices) > self.step else tqdm(disable=True) as bar:
            for start in range(0, len(indices), self.step):
                yield from (vectors := encode(indices[start : start + self.step]))
                bar.update(len(vectors))


def _key(item: str | Path | np.ndarray) -> Hashable:
    return hashlib.sha256(item.astype(np.float32).tobytes()).digest() if isinstance(item, np.ndarray) else item
