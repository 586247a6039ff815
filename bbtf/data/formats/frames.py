"""Tables whose columns have types: pandas frames and Parquet files."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from bbtf.data import limits
from bbtf.data.cells.numbers import is_numeric, to_float32
from bbtf.data.formats.files import reading
from bbtf.data.names import name_key
from bbtf.data.table import Batch, Table, batch_rows
from bbtf.errors import InputError


def open_frame(name: str, frame: pd.DataFrame, known: Collection[str]) -> Table:
    """The index is left out, unless it has the name of a column that is asked for."""
    wanted = {"id", *map(name_key, known)} if any(frame.index.names) else set()
    levels = [level for level in frame.index.names if name_key(str(level)) in wanted and level not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)
    width = frame.shape[1]
    limits.check(name, "columns", width, limits.COLUMNS)
    nameless = frame.columns.equals(pd.RangeIndex(width))
    dtypes = list(frame.dtypes)
    categorical = [
        at for at, dtype in enumerate(dtypes) if dtype == "category" and dtype.categories.dtype.kind in "iuf"
    ]

    def read(numeric: Collection[int]) -> Iterator[Batch]:
        slots = {position: slot for slot, position in enumerate(at for at in numeric if dtypes[at].kind in "iuf")}
        for start in range(0, len(frame), batch_rows(width)):
            chunk = frame.iloc[start : start + batch_rows(width)]
            numbers = to_float32(chunk.iloc[:, list(slots)].to_numpy(np.float64, na_value=np.nan))
            others = {at: to_arrow(chunk.iloc[:, at]) for at in range(width) if at not in slots}
            yield Batch(numbers, slots, others, start + 1 + np.arange(len(chunk)))

    header = None if nameless else tuple(str(column).strip() for column in frame.columns)
    return Table(name, header, width, read, categorical=frozenset(categorical), droppable=not nameless)


def to_arrow(values: pd.Series) -> pa.Array:
    try:
        return _flat(pa.array(values, from_pandas=True))
    except (pa.ArrowException, OverflowError):  # Cells of several types.
        return pa.array([str(value) for value in values], pa.string(), mask=values.isna().to_numpy())


def open_parquet(path: Path) -> Table:
    from pyarrow import parquet

    with reading(path), parquet.ParquetFile(path) as file:
        header = tuple(name.strip() for name in file.schema_arrow.names)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        limits.check(str(path), "columns", len(header), limits.COLUMNS)
        size = max(sum(group.total_byte_size for group in groups), 4 * len(header) * file.metadata.num_rows)
        limits.check(str(path), "bytes when unpacked", size, limits.UNPACKED_BYTES)
    if not header:
        raise InputError(f"{path} is empty.")

    def read(numeric: Collection[int]) -> Iterator[Batch]:
        start = 1
        with reading(path), parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**16) as file:
            for cells in file.iter_batches(batch_rows(len(header)), use_threads=False):
                others = dict(enumerate(map(_flat, cells.columns)))
                slots = {position: slot for slot, position in enumerate(at for at in numeric if is_numeric(others[at]))}
                numbers = np.empty((len(slots), len(cells)), np.float32)
                for position, slot in slots.items():
                    numbers[slot] = others.pop(position).cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False)
                yield Batch(numbers.T, slots, others, start + np.arange(len(cells)))
                start += len(cells)

    return Table(str(path), header, len(header), read)


def _flat(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        return column.dictionary_decode()
    if pa.types.is_duration(column.type):
        return pa.array(column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
    return column
