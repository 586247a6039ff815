"""Tasks in the challenge's form, made from public images. A score on one is not a score on the challenge."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow_datasets as tfds
from sklearn.datasets import load_digits

from bbtf.datasets.builds import open_dataset
from bbtf.datasets.challenge import NO_LABEL, WIDTH, Blocks
from bbtf.datasets.loading import read_split
from bbtf.errors import InputError

BLOCK_ROWS = 1024
DIGITS = tuple("0123456789")

Images = tuple[np.ndarray, np.ndarray]
"""Pixels from 0 to 255, and class indices."""


@dataclass(eq=False, kw_only=True)
class Rebuild(tfds.core.BuilderConfig):
    """Multiplies the pixels by a random matrix, and hides all but a few of the training labels."""

    original: str | None
    """A TFDS name, or None for the digits that come with scikit-learn."""
    rows: tuple[int, int]
    """In the original's train and test splits. A trial build of it has fewer."""
    classes: tuple[str, ...] = DIGITS
    """The original's, in its order."""
    without: str | None = None
    """A class to leave out."""
    labels: int = 1000
    seed: int = 0

    def __post_init__(self) -> None:
        source = self.original or "scikit-learn's digits"
        self.description = f"A rebuild from {source} with {self.labels:,} labels. It is not the challenge's data."

    @property
    def kept(self) -> list[str]:
        return [name for name in self.classes if name != self.without]

    def splits(self, data_dir: Path) -> dict[str, Blocks]:
        order, mixing = np.random.default_rng(self.seed).spawn(2)
        (images, y), test = map(self._without_class, self._originals(data_dir))
        pixels = images[0].size
        matrix = mixing.standard_normal((pixels, WIDTH), np.float32) / np.float32(255 * pixels**0.5)
        labeled, unlabeled = np.split(order.permutation(len(y)), [self.labels])
        return {
            "train": _projected(images[labeled], y[labeled], matrix),
            "unlabeled": _projected(images[unlabeled], np.full(len(unlabeled), NO_LABEL), matrix),
            "test": _projected(*test, matrix),
        }

    def _originals(self, data_dir: Path) -> list[Images]:
        if self.original is None:
            x, y = load_digits(return_X_y=True)
            parts = np.split(np.random.default_rng(self.seed).permutation(len(y)), [self.rows[0]])
            return [(x[part] * (255 / 16), y[part]) for part in parts]
        builder = open_dataset(self.original, data_dir)
        for split, rows in zip(("train", "test"), self.rows, strict=True):
            if (found := builder.info.splits[split].num_examples) != rows:
                raise InputError(
                    f"{self.original} has {found:,} {split} rows in {builder.data_dir}, but should have {rows:,}. "
                    "Delete that folder, and it will be built again."
                )
        return [read_split(builder, split) for split in ("train", "test")]

    def _without_class(self, original: Images) -> Images:
        images, y = original
        if self.without is None:
            return original
        dropped = self.classes.index(self.without)
        return images[y != dropped], (y - (y > dropped))[y != dropped]


def _projected(images: np.ndarray, y: np.ndarray, matrix: np.ndarray) -> Blocks:
    for start in range(0, len(y), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        yield images[block].reshape(-1, len(matrix)).astype(np.float32) @ matrix, y[block]


_CLOTHES = ("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot")
_OBJECTS = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")

REBUILDS = [
    Rebuild(name="svhn", original="svhn_cropped", rows=(73_257, 26_032), without="4"),
    Rebuild(name="mnist", original="mnist", rows=(60_000, 10_000)),
    Rebuild(name="fashion_mnist", original="fashion_mnist", rows=(60_000, 10_000), classes=_CLOTHES),
    Rebuild(name="cifar10", original="cifar10", rows=(50_000, 10_000), classes=_OBJECTS),
    Rebuild(name="digits", original=None, rows=(1297, 500), labels=150),
]
