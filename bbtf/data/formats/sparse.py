"""SciPy's sparse matrices, and LIBSVM files.

A small or narrow one is made dense. The rows of any other reach the graph as strings, such as "3:0.5 870:1".
"""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from bbtf.data import limits
from bbtf.data.cells.marks import NumberStyle
from bbtf.data.formats.files import File, read_chunks, reading
from bbtf.data.rows import Rows
from bbtf.data.schema import SPARSE, Schema
from bbtf.data.table import Matrix, Table, batch_rows, refuse_infinity
from bbtf.errors import InputError

DENSE_CELLS, DENSE_COLUMNS = 2**25, 512
"""Matrices are made dense if they have no more cells together, or no more columns, than these."""
BLOCK_ROWS = 4096


@dataclass(frozen=True)
class SparseMatrix(Matrix):
    values: sparse.csr_array
    indexed: bool = False
    """Whether the columns are a LIBSVM file's indices. Such a file states neither its width nor where they start."""

    def chunks(self) -> Iterator[np.ndarray]:
        rows, step = self.values.shape[0], batch_rows(self.values.shape[1])
        return (self.values[start : start + step].toarray() for start in range(0, rows, step))


def open_sparse(name: str, source: Any, labels: np.ndarray | None = None, indexed: bool = False) -> SparseMatrix:
    if source.ndim != 2 or source.dtype.kind not in "biuf" or not source.shape[1]:
        raise InputError(f"{name} must be rows by columns of real numbers, not {source.dtype} of shape {source.shape}.")
    values = sparse.csr_array(source)

    def where(entry: int, _: int) -> str:
        return f"{name}, row {np.searchsorted(values.indptr, entry, 'right')}, column {values.indices[entry] + 1}"

    refuse_infinity(values.data, where)
    return SparseMatrix(name, values.astype(np.float32, copy=False), labels, indexed=indexed)


def open_libsvm(file: File) -> SparseMatrix:
    from sklearn.datasets import load_svmlight_file  # It takes a second to import.

    with reading(file, OverflowError):
        values, labels = load_svmlight_file(io.BytesIO(b"".join(read_chunks(file))), zero_based=True)
    return open_sparse(str(file), values, labels, indexed=True)


def sparse_schema(sources: Sequence[object], unlabeled_value: str | None) -> Schema:
    """For a job whose first source is sparse."""
    matrices = [source for source in sources if isinstance(source, SparseMatrix)]
    files = [matrix.values for matrix in matrices if matrix.indexed]
    first_index = int(not any((values.indices == 0).any() for values in files))
    width = (
        max(values.shape[1] for values in files) - first_index if matrices[0].indexed else matrices[0].values.shape[1]
    )
    if not width:
        raise InputError(f"{matrices[0].name} has no features.")
    schema = Schema((width,), unlabeled_value=unlabeled_value, number_style=NumberStyle(), first_index=first_index)
    cells = width * sum(matrix.values.shape[0] for matrix in matrices)
    if width <= DENSE_COLUMNS or (cells <= DENSE_CELLS and width <= limits.COLUMNS):
        return schema
    return replace(schema, shape=(0,), strings=(SPARSE,), sparse_width=width)


def fit_sparse(source: Table | Matrix, schema: Schema) -> SparseMatrix | Rows:
    """For a source that is sparse, or a model that takes sparse rows."""
    if isinstance(source, Table) or source.values.ndim != 2:
        raise InputError(f"The labeled rows are sparse, so {source.name} must be a matrix or a LIBSVM file.")
    if not schema.sparse_width and (schema.strings or len(schema.shape) > 1):
        raise InputError(f"{source.name} is sparse, but the labeled rows are not just columns of numbers.")
    matrix = source if isinstance(source, SparseMatrix) else open_sparse(source.name, source.values)
    values, width = matrix.values, schema.sparse_width or schema.shape[0]
    if matrix.indexed:
        if (values.indices < schema.first_index).any():
            raise InputError(f"{source.name} has the index 0, but the model's indices start at 1.")
        values = values[:, schema.first_index :]
        values.resize(values.shape[0], width)  # Training saw only zeros under any later index.
    if values.shape[1] != width:
        raise InputError(f"{source.name} has {values.shape[1]:,} columns, but the labeled rows have {width:,}.")
    if not schema.sparse_width:
        return replace(matrix, values=values)
    blocks = (values[start : start + BLOCK_ROWS] for start in range(0, values.shape[0], BLOCK_ROWS))
    codes, texts = pd.factorize(np.array([text for block in blocks for text in _spelled(block)], object))
    column = pd.Categorical.from_codes(codes, pd.Index(texts, dtype=object), validate=False)
    return Rows(np.empty((len(codes), 0), np.float32), {SPARSE.input: column})


def _spelled(block: sparse.csr_array) -> list[str]:
    """A missing value is left out, as a zero is."""
    block.sum_duplicates()
    block.data[np.isnan(block.data)] = 0
    block.eliminate_zeros()
    pairs = pc.binary_join_element_wise(
        *(pa.array(part).cast(pa.string()) for part in (block.indices, block.data)), ":"
    )
    return pc.binary_join(pa.LargeListArray.from_arrays(block.indptr.astype(np.int64), pairs), " ").to_pylist()
