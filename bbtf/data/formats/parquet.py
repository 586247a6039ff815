"""Parquet files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from bbtf.data import limits
from bbtf.data.cells.numbers import is_numeric
from bbtf.data.formats.files import reading
from bbtf.data.formats.frames import decoded
from bbtf.data.formats.layout import SAMPLE_ROWS
from bbtf.data.table import Batch, Table, batch_rows


def open_parquet(path: Path) -> Table:
    with reading(path), ParquetFile(path) as file:
        header, facts = tuple(name.strip() for name in file.schema_arrow.names), file.metadata
        nested = {at for at, field in enumerate(file.schema_arrow) if pa.types.is_nested(field.type)}
        strings = [at for at, column in enumerate(file.schema) if column.physical_type == "BYTE_ARRAY"]
    limits.check(str(path), "columns", len(header), limits.COLUMNS)
    # A run of equal values takes next to no bytes, so each value counts as at least one.
    groups = [facts.row_group(index) for index in range(facts.num_row_groups)]
    values = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
    limits.check_unpacked(str(path), path.stat().st_size, max(sum(group.total_byte_size for group in groups), values))
    step = batch_rows(values // max(facts.num_rows, 1))

    def read(numeric: Sequence[int], decimal: str, rows: int = step) -> Iterator[Batch]:
        start, text_bytes = 1, 0
        with reading(path), ParquetFile(path, read_dictionary=strings, pre_buffer=False, buffer_size=2**16) as file:
            for cells in file.iter_batches(rows, use_threads=False):
                text_bytes += sum(map(_text_bytes, cells.columns))
                limits.check_unpacked(str(path), path.stat().st_size, text_bytes)
                columns = list(map(decoded, cells.columns))
                typed = [at for at in numeric if is_numeric(columns[at])]
                yield Batch.of(columns, typed, decimal, start + np.arange(len(cells)))
                start += len(cells)

    first = next((batch.others for batch in read((), ".", SAMPLE_ROWS)), {}) if strings or nested else {}
    sample = {at: first[at].drop_null().to_pylist() for at in first if first[at].type == pa.string() or at in nested}
    return Table(str(path), header, len(header), read, sample)


def _text_bytes(column: pa.Array) -> int:
    """What the strings will take once they are decoded. The file stores a repeated one only once."""
    is_text = pa.types.is_dictionary(column.type) and not is_numeric(column.dictionary)
    return pc.sum(pc.binary_length(column.dictionary).take(column.indices), min_count=0).as_py() if is_text else 0
