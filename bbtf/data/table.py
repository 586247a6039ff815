"""The two forms that every source is opened as: a table of cells, or an array of numbers."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from bbtf.data.cells.formulas import unguarded
from bbtf.data.cells.marks import Marks
from bbtf.data.cells.numbers import plain_numbers, to_float32
from bbtf.data.cells.text import distinct
from bbtf.data.names import Finder, is_saved_index, is_stand_in, stand_in_names
from bbtf.errors import InputError

BATCH_CELLS, BATCH_ROWS = 2**22, 2**16


def batch_rows(width: int) -> int:
    return max(1, min(BATCH_ROWS, BATCH_CELLS // max(width, 1)))


def slices(values: np.ndarray) -> Iterator[slice]:
    """Cuts an array's rows into batches."""
    step = batch_rows(values[:1].size)
    return (slice(start, start + step) for start in range(0, len(values), step))


def refuse_infinity(values: np.ndarray, where: Callable[[int, int], str]) -> None:
    """`where` describes a cell, given its row and column in `values`."""
    for rows in slices(values) if values.dtype.kind == "f" else ():
        if (infinite := np.isinf(to_float32(values[rows]))).any():
            row, column = np.argwhere(infinite.reshape(len(infinite), -1))[0]
            raise InputError(
                f"{where(rows.start + row, column)}: the value is infinite, or too large for float32. "
                "Replace it, or leave it out as a missing value."
            )


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a table. Columns of plain numbers share one matrix, which keeps wide tables quick."""

    numbers: np.ndarray
    slots: dict[int, int]
    """From a column's position in the table to its position in `numbers`."""
    others: dict[int, pa.Array]
    rows: np.ndarray
    """Each row's number as the user would count it."""

    @classmethod
    def of(cls, columns: list[pa.Array], numeric: Sequence[int], decimal: str, rows: np.ndarray) -> "Batch":
        """Those of the `numeric` columns that hold only plain numbers go into the matrix."""
        floats = {at: values for at in numeric if (values := plain_numbers(columns[at], decimal)) is not None}
        matrix = to_float32(np.array(list(floats.values()))).reshape(len(floats), len(rows)).T
        others = {at: column for at, column in enumerate(columns) if at not in floats}
        return cls(matrix, {at: slot for slot, at in enumerate(floats)}, others, rows)

    def __len__(self) -> int:
        return len(self.rows)


@dataclass(frozen=True)
class Table:
    name: str
    header: tuple[str, ...] | None
    width: int
    read: Callable[[Sequence[int], str], Iterator[Batch]]
    """Reads from the start, given the columns that may come as `Batch.numbers`, and the decimal mark."""
    sample: Mapping[int, Sequence[Any]] = field(default_factory=dict)
    """The first cells that hold text or lists, by column."""
    separator: str = ""
    ends_blank: bool = False
    """Whether the first rows all end in a separator. `real_width` looks at the rest."""
    categorical: Collection[int] = ()
    """The columns that the source itself declares to be categories."""
    is_array: bool = False
    """All of an array's columns are features, even one that looks like an id."""
    label: str | None = None
    """The column that the format itself takes for the label."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        stand_ins = stand_in_names(self.width)
        if self.header is None:
            return stand_ins
        unnamed = ("Unnamed: 0", *stand_ins[1:])  # As pandas calls a saved index.
        return tuple(unguarded(name) or stand_in for name, stand_in in zip(self.header, unnamed, strict=True))

    @cached_property
    def named(self) -> bool:
        """False also for the header 0,1,2,... that pandas writes for an array."""
        names = [name for name in self.header or () if name]
        return names != [str(number) for number in range(len(names))]

    @cached_property
    def has_made_up_names(self) -> bool:
        """Whether the header is the one that `write_for_labeling` gives to columns that had no names."""
        return [name for name in self.names if not is_stand_in(name) and not is_saved_index(name)] == ["label"]

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.name, self.names)

    @cached_property
    def real_width(self) -> int:
        """Less a last column with no name and no values, which is only a separator at the end of each row."""
        last = self.width - 1
        if not self.ends_blank or (self.header and self.header[last]):
            return self.width
        return self.width if any(any(distinct(batch.others[last])[0]) for batch in self.read((), ".")) else last

    def marks(self, positions: Collection[int]) -> Marks:
        """What the first cells of these columns show about the decimal mark."""
        rows = max(1, 20_000 // max(len(positions), 1))
        cells = (cell.strip() for at in positions for cell in self.sample.get(at, ())[:rows] if isinstance(cell, str))
        return Marks(self.name, cells, self.separator)


@dataclass(frozen=True)
class Matrix:
    name: str
    values: np.ndarray
    """Numbers: rows by columns, or rows of images."""
    labels: np.ndarray | None = None
    remap: Callable[[], np.ndarray] | None = None
    """Maps the file anew. Pages that were read stay resident for as long as their mapping lives."""

    def chunks(self) -> Iterator[np.ndarray]:
        """The rows in order, once they are known to hold no infinity."""
        for rows in slices(self.values):
            chunk = np.asarray((self.remap() if self.remap else self.values)[rows]).reshape(self.values[rows].shape)
            refuse_infinity(chunk, lambda row, at: f"{self.name}, row {rows.start + row + 1}, column {at + 1}")  # noqa: B023
            yield chunk
