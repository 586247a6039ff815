"""NumPy's arrays and files, and whatever NumPy can make an array of."""

import math
import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse, load_npz

from bbtf.data import limits
from bbtf.data.formats.files import reading, unpacked_size
from bbtf.data.formats.frames import open_frame
from bbtf.data.formats.sparse import open_sparse
from bbtf.data.names import listed
from bbtf.data.table import Matrix, Table
from bbtf.errors import InputError


def open_numpy(path: Path) -> Matrix:
    load = partial(np.load, path, mmap_mode="r", allow_pickle=False)
    with reading(path, MemoryError, KeyError, NotImplementedError):
        try:
            is_archive = path.suffix.lower() == ".npz"
            matrix = _open_archive(path) if is_archive else Matrix(str(path), np.asanyarray(load()), remap=load)
        except ValueError as error:
            if isinstance(error, InputError) or not re.search("pickle|Python objects", str(error)):
                raise
            raise InputError(
                f"{path} holds pickled objects, or is no NumPy file. Pickles can run code, so they are never read: "
                "save numbers with .astype(float) and labels with .astype(str)."
            ) from error
    if not issparse(matrix.values):
        _check_array(str(path), matrix.values)
    return matrix


def _open_archive(path: Path) -> Matrix:
    unpacked_size(path)
    with np.load(path, allow_pickle=False) as stored:
        keys = {key.lower(): key for key in stored.files}
        if {"format", "shape", "data"} <= keys.keys():
            return open_sparse(str(path), load_npz(path))
        if "x" not in keys and len(keys) != 1:
            raise InputError(f"{path} holds {listed(stored.files)}, but needs x, and y if it is labeled.")
        labels = np.asarray(stored[keys["y"]]) if {"x", "y"} <= keys.keys() else None
        values = np.asarray(stored[keys.get("x", stored.files[0])])
    if labels is not None and values.ndim and labels.shape[:1] != values.shape[:1]:
        raise InputError(f"{path}: x has {len(values):,} rows, but y has {labels.size:,} labels.")
    return Matrix(str(path), values, labels)


def open_array(name: str, source: Any) -> Table | Matrix:
    if issparse(source):
        return open_sparse(name, source)
    try:
        values = np.asanyarray(source)
    except ValueError as error:
        raise InputError(f"The rows of {name} differ in length.") from error
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    if values.dtype.names:
        return open_frame(name, pd.DataFrame(values))
    if values.dtype.kind in "OUS" and values.ndim == 2:
        cells = np.where(pd.isna(values), np.nan, values) if values.dtype.kind == "O" else np.array(source, object)
        if any(isinstance(cell, str | bytes) for cell in cells.flat):
            return open_frame(name, pd.DataFrame(cells))
        values = cells.astype(np.float64)
    _check_array(name, values)
    return Matrix(name, values)


def _check_array(name: str, values: np.ndarray) -> None:
    if values.dtype.kind == "c":
        raise InputError(f"Complex data not supported: {name} has the type {values.dtype}.")
    if not 2 <= values.ndim <= 4:
        raise InputError(
            f"{name} has the shape {values.shape}, but must be rows by columns, or rows of images. "
            "Reshape your data: x.reshape(1, -1) for one row, x.reshape(-1, 1) for one column."
        )
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold numbers, not {values.dtype}. For other columns, use a table.")
    if math.prod(values.shape[1:]) == 0:
        raise InputError(f"{name} has 0 feature(s) (shape={values.shape}) while a minimum of 1 is required.")
    if values.ndim == 2:
        limits.check(f"{name} (is it transposed?)", "columns", values.shape[1], limits.COLUMNS)
