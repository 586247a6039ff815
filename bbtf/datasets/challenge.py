"""The Kaggle files of the ICML 2013 Black Box Learning challenge, read a block at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bbtf.data import Schema, read_rows
from bbtf.data.formats.files import reading
from bbtf.data.sources import open_source
from bbtf.data.table import Matrix, Table
from bbtf.errors import InputError

WIDTH = 1875
CLASSES = tuple(f"{number}.0" for number in range(1, 10))
NO_LABEL = -1
STEMS = {"train": "train", "unlabeled": "extra_unsupervised_data", "test": "test"}
INSTRUCTIONS = (
    "black_box/icml2013 needs train.csv, test.csv and extra_unsupervised_data.csv (or .tgz or .npy) from the Kaggle "
    "competition 'Challenges in Representation Learning: The Black Box Learning Challenge'. Put them in one folder, "
    "and run: tfds build datasets/black_box --config icml2013 --manual_dir FOLDER"
)

Blocks = Iterator[tuple[np.ndarray, np.ndarray]]
"""Rows, and each one's class index or NO_LABEL."""

_TABLES = (".csv", ".csv.gz", ".csv.zip", ".zip", ".tgz", ".tar.gz")


def find_files(folder: Path) -> dict[str, Path]:
    """Each split's file, leaving out those that have none."""
    found = {}
    for split, stem in STEMS.items():
        paths = (folder.absolute() / (stem + ending) for ending in (*_TABLES, *[".npy"] * (split == "unlabeled")))
        if path := next(filter(Path.is_file, paths), None):
            found[split] = path
    return found


def labeled_blocks(path: Path) -> Blocks:
    """The label is in the first column."""
    done = 0
    for block in _table(path, 1 + WIDTH):
        wrong = ~np.isin(block[:, 0], 1 + np.arange(len(CLASSES)))
        if wrong.any():
            row = int(wrong.argmax())
            raise InputError(f"{path}, data row {done + row + 1}: the label is {block[row, 0]:g}, but must be 1 to 9.")
        done += len(block)
        yield block[:, 1:], block[:, 0].astype(np.int64) - 1


def unlabeled_blocks(path: Path) -> Blocks:
    for block in _array(path) if path.suffix == ".npy" else _table(path, WIDTH):
        yield block, np.full(len(block), NO_LABEL)


def _table(path: Path, width: int) -> Iterator[np.ndarray]:
    table = open_source(path)
    if isinstance(table, Table) and table.width - table.ends_blank != width:
        raise InputError(f"{path} has {table.width:,} columns, but the challenge's file has {width:,}.")
    return (rows.features for rows in read_rows(path, Schema((width,))))


def _array(path: Path) -> Iterator[np.ndarray]:
    """The challenge's array is features by rows, so a square one is taken to be that too."""
    with reading(path):
        values = np.lib.format.open_memmap(path, mode="r")
    if values.ndim != 2 or WIDTH not in values.shape or not values.size or values.dtype.kind not in "iuf":
        raise InputError(f"{path} holds {values.dtype} of shape {values.shape}, not rows of {WIDTH:,} numbers.")
    return Matrix(str(path), values.T if len(values) == WIDTH else values).chunks()
