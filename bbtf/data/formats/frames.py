"""pandas frames."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from bbtf.data import limits
from bbtf.data.cells.numbers import to_float32
from bbtf.data.formats.layout import SAMPLE_ROWS
from bbtf.data.names import name_key
from bbtf.data.table import Batch, Table, batch_rows

_LISTS = list | tuple | np.ndarray


def open_frame(name: str, frame: pd.DataFrame, known: Collection[str] = (), rows: np.ndarray | None = None) -> Table:
    """The index is left out, unless it has a `known` name. `rows` are the rows' numbers, if they don't count from 1."""
    wanted = {"id", *map(name_key, known)} if any(frame.index.names) else set()
    if levels := [level for level in frame.index.names if name_key(str(level)) in wanted and level not in frame]:
        frame = frame.reset_index(levels)
    width, dtypes = frame.shape[1], list(frame.dtypes)
    limits.check(name, "columns", width, limits.COLUMNS)
    numbering = 1 + np.arange(len(frame)) if rows is None else rows

    def read(numeric: Sequence[int], decimal: str) -> Iterator[Batch]:
        slots = {position: slot for slot, position in enumerate(at for at in numeric if dtypes[at].kind in "iuf")}
        for start in range(0, len(frame), batch_rows(width)):
            chunk = frame.iloc[start : start + batch_rows(width)]
            numbers = to_float32(chunk.iloc[:, list(slots)].to_numpy(np.float64, na_value=np.nan))
            others = {at: to_arrow(chunk.iloc[:, at], decimal) for at in range(width) if at not in slots}
            yield Batch(numbers, slots, others, numbering[start : start + len(chunk)])

    header = None if frame.columns.equals(pd.RangeIndex(width)) else tuple(str(name).strip() for name in frame.columns)
    objects = [at for at, dtype in enumerate(dtypes) if dtype.kind == "O"]
    sample = {at: [cell for cell in frame.iloc[:SAMPLE_ROWS, at] if isinstance(cell, str | _LISTS)] for at in objects}
    categorical = {at for at in objects if dtypes[at] == "category" and dtypes[at].categories.dtype.kind in "iuf"}
    return Table(name, header, width, read, sample, categorical=categorical, is_array=header is None)


def to_arrow(values: pd.Series, decimal: str = ".") -> pa.Array:
    """Cells of several types become text. Floats among them get the `decimal` mark that this text will be read by."""
    try:
        return decoded(pa.array(values, from_pandas=True))
    except (pa.ArrowException, OverflowError):
        texts = [str(value).replace(".", decimal[0]) if isinstance(value, float) else str(value) for value in values]
        return pa.array(texts, pa.string(), mask=values.isna().to_numpy())


def decoded(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """In one piece, with a dictionary's values in place of its codes, and durations as seconds."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        return column.dictionary_decode()
    if pa.types.is_duration(column.type):
        return pa.array(column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
    return column
