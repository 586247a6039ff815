"""Columns whose cells are vectors, such as embeddings. The column `e` becomes the columns `e[0]`, `e[1]` and so on."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bbtf.data import limits
from bbtf.data.cells.numbers import to_float32
from bbtf.data.cells.text import MISSING_WORDS, as_text
from bbtf.data.names import name_key
from bbtf.data.table import Batch, Table
from bbtf.errors import InputError

_NUMBER = r"([+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?|nan|NaN)"
_WRITTEN = rf"\[\s*{_NUMBER}([\s,]+{_NUMBER})*\s*\]"
"""A vector as a CSV holds it, written by JSON, Python or NumPy."""


def with_vectors(table: Table, known: Collection[str]) -> Table:
    """`known` names give a vector's length in training. A column that is itself known, as an ignored one is, stays."""
    keys = set(map(name_key, known))
    trained = Counter(key.rpartition("[")[0] for key in keys if key.endswith("]"))
    sizes = {}
    for at in range(table.width) if trained else table.sample:
        key = name_key(table.names[at])
        if key not in keys and (size := trained[key] or _size(table.sample.get(at, ()))):
            sizes[at] = size
    if not sizes:
        return table
    starts = np.cumsum([0, *(sizes.get(at, 1) for at in range(table.width))]).tolist()
    limits.check(table.name, "columns", starts[-1], limits.COLUMNS)

    def read(numeric: Sequence[int], decimal: str) -> Iterator[Batch]:
        asked = set(numeric)
        for batch in table.read([at for at in range(table.width) if at not in sizes and starts[at] in asked], decimal):
            numbers, positions = [batch.numbers], [starts[at] for at in batch.slots]
            others = {starts[at]: column for at, column in batch.others.items() if at not in sizes}
            for at, size in sizes.items():
                values, wrong = _matrix(batch.others[at], size)
                chosen = np.isin(own := starts[at] + np.arange(size), numeric)
                if chosen.any() and wrong.any():
                    where = f"{table.name}, row {batch.rows[wrong.argmax()]}, column {table.names[at]!r}"
                    raise InputError(f"{where}: the cell is not a vector of {size:,} numbers, as the others are.")
                numbers.append(to_float32(values).compress(chosen, axis=1))
                positions += own[chosen].tolist()
                others |= {int(own[index]): pa.array(values[:, index]) for index in np.flatnonzero(~chosen)}
            yield Batch(np.hstack(numbers), {at: slot for slot, at in enumerate(positions)}, others, batch.rows)

    header = table.header and tuple(
        f"{name}[{index}]" if at in sizes else name
        for at, name in enumerate(table.header)
        for index in range(sizes.get(at, 1))
    )
    sample = {starts[at]: cells for at, cells in table.sample.items() if at not in sizes}
    categorical = {starts[at] for at in table.categorical}
    return replace(table, header=header, width=starts[-1], read=read, sample=sample, categorical=categorical)


def _size(cells: Sequence[Any]) -> int:
    """The length of the first cell that has a value, if it is a vector. Whole numbers in text may be a category."""
    cell = next((cell for cell in cells if not isinstance(cell, str) or cell.lower() not in MISSING_WORDS), "")
    if isinstance(cell, str):
        return len(re.findall(_NUMBER, cell)) if "." in cell and re.fullmatch(_WRITTEN, cell) else 0
    return len(cell) if all(isinstance(value, int | float | np.number | None) for value in cell) else 0


def _matrix(column: pa.Array, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows by `size`, NaN where missing; and which cells are no such vectors."""
    if pa.types.is_nested(column.type):
        present = column.is_valid()
    else:
        text = as_text(column)
        present = pc.invert(pc.is_in(pc.utf8_lower(text), pa.array(MISSING_WORDS)))
        text = pc.if_else(pc.match_substring_regex(text, f"^{_WRITTEN}$"), text, None)
        column = pc.utf8_split_whitespace(pc.utf8_trim(pc.replace_substring(text, ",", " "), "[] \r\n\t"))
    values = np.full((len(column), size), np.nan)
    try:
        fits = pc.equal(pc.list_value_length(column), size).fill_null(False).to_numpy(zero_copy_only=False)
        flat = column.filter(fits).flatten().cast(pa.float64(), safe=False)
        values[fits] = flat.to_numpy(zero_copy_only=False).reshape(-1, size)
    except pa.ArrowException:
        fits = np.zeros(len(column), bool)
    return values, present.to_numpy(zero_copy_only=False) & ~fits
