"""Opens whatever the user passed, by its type or its file name."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from bbtf.data.formats.arff import open_arff
from bbtf.data.formats.arrays import open_array, open_numpy
from bbtf.data.formats.delimited import open_delimited
from bbtf.data.formats.files import File, reading
from bbtf.data.formats.frames import open_frame
from bbtf.data.formats.images import Images, is_image, names_images, open_files, open_folder
from bbtf.data.formats.json_lines import open_json
from bbtf.data.formats.parquet import open_parquet
from bbtf.data.formats.sparse import open_libsvm
from bbtf.data.formats.workbooks import open_workbook
from bbtf.data.rows import Rows
from bbtf.data.table import Matrix, Table
from bbtf.data.vectors import with_vectors
from bbtf.errors import InputError

Source: TypeAlias = str | os.PathLike[str] | np.ndarray | pd.DataFrame | Images | Rows
Opened: TypeAlias = Table | Matrix | Images | Rows


def open_source(source: Source, known: Collection[str] = (), name: str = "the data") -> Opened:
    """`known` are column names to expect. `name` stands in messages for a source that is not a file."""
    if isinstance(source, Rows | Images):
        return source
    if isinstance(source, pd.DataFrame):
        if source.shape[1] == 0:
            raise InputError(f"{name} has no columns.")
        return with_vectors(open_frame(name, source, known), known)
    if isinstance(source, str | os.PathLike):
        opened = _open_file(source if isinstance(source, File) else File(source), known)
        return with_vectors(opened, known) if isinstance(opened, Table) else opened
    return open_files(name, list(source)) if names_images(source) else open_array(name, source)


def _open_file(file: File, known: Collection[str]) -> Table | Matrix | Images:
    path = Path(file)
    with reading(path):
        size = path.stat().st_size
    if path.is_dir():
        return open_folder(path)
    if not path.is_file():
        raise InputError(f"{path} is a pipe or device, not a file.")
    if size == 0:
        raise InputError(f"{path} is empty.")
    if is_image(path):
        return open_files(str(path), [path])
    suffix = path.suffix.lower()
    if suffix in (".npy", ".npz"):
        return open_numpy(path)
    if suffix in (".parquet", ".pq"):
        return open_parquet(path)
    if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return open_workbook(file, known)
    if file.suffix in (".jsonl", ".ndjson", ".json"):
        return open_json(file)
    if file.suffix == ".arff":
        return open_arff(file)
    if file.suffix in (".libsvm", ".svmlight", ".svm"):
        return open_libsvm(file)
    if suffix in (".pkl", ".pickle", ".joblib", ".h5", ".mat", ".feather"):
        raise InputError(f"{path}: {suffix} files are not read. Save it as CSV, Parquet, xlsx, .npy or .npz.")
    return open_delimited(file, known)
