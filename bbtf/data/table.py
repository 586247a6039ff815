"""The two forms that every source is opened as: a table of cells, or an array of numbers."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bbtf.data.cells.formulas import unguarded
from bbtf.data.cells.numbers import as_text, is_numeric, to_float32
from bbtf.data.names import Finder, is_saved_index, is_stand_in, stand_in_names
from bbtf.errors import InputError

BATCH_CELLS = 2**22
BATCH_ROWS = 2**16
INFINITE = "the value is infinite, or too large for float32. Replace it, or leave it out as a missing value."


def batch_rows(width: int) -> int:
    return max(1, min(BATCH_ROWS, BATCH_CELLS // max(width, 1)))


def slices(values: np.ndarray) -> Iterator[slice]:
    """Cuts an array's rows into batches."""
    step = batch_rows(values[:1].size)
    return (slice(start, start + step) for start in range(0, len(values), step))


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a table. Columns of plain numbers share one matrix, which keeps wide tables quick."""

    numbers: np.ndarray
    slots: dict[int, int]
    """From a column's position in the table to its position in `numbers`."""
    others: dict[int, pa.Array]
    rows: np.ndarray
    """Each row's number as the user would count it."""
    taken: np.ndarray | slice = field(default_factory=lambda: slice(None))
    """Which rows of `numbers` are this batch's. The halves of a split batch share the matrix, which may be on disk."""

    def __len__(self) -> int:
        return len(self.rows)

    def column(self, position: int) -> pa.Array:
        if position in self.others:
            return self.others[position]
        return pa.array(self.numbers[self.taken, self.slots[position]])

    def where(self, mask: np.ndarray) -> "Batch":
        others = {position: column.filter(mask) for position, column in self.others.items()}
        taken = np.arange(len(self.numbers))[self.taken][mask]
        return Batch(self.numbers, self.slots, others, self.rows[mask], taken)


@dataclass(frozen=True)
class Table:
    name: str
    header: tuple[str, ...] | None
    width: int
    read: Callable[[Collection[int]], Iterator[Batch]]
    """Reads from the start. Of the columns passed, those that hold plain numbers may come as `Batch.numbers`."""
    decimal: str = "."
    ends_blank: bool = False
    """Whether the first rows all end in a separator. `real_width` looks at the rest."""
    categorical: frozenset[int] = frozenset()
    """The columns that the source itself declares to be categories."""
    droppable: bool = True
    """False for an array in a table's clothes, whose columns are all features."""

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
    def handed_back(self) -> bool:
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
        filled = (pc.any(pc.not_equal(as_text(batch.others[last]), "")).as_py() for batch in self.read(range(last)))
        return self.width if any(filled) else last

    def where(self, row: int, position: int) -> str:
        column = position + 1 if self.header is None else repr(self.names[position])
        return f"{self.name}, row {row}, column {column}"


@dataclass
class Part:
    """Rows of a table, and where in it each of the schema's columns is."""

    table: Table
    positions: dict[str, int]
    batches: list[Batch]
    times: np.ndarray | None = None

    def __len__(self) -> int:
        return sum(map(len, self.batches))

    def column(self, name: str) -> pa.Array:
        """As numbers if every batch has them in one type, and otherwise as text."""
        chunks = [batch.column(self.positions[name]) for batch in self.batches]
        try:
            if len({chunk.type for chunk in chunks}) > 1:
                chunks = [as_text(chunk) for chunk in chunks]
            if is_numeric(chunks[0]) or chunks[0].type == pa.bool_():
                return pa.concat_arrays(chunks)
            if pa.types.is_string(chunks[0].type):  # Its offsets would overflow at 2 GB.
                chunks = [chunk.cast(pa.large_string()) for chunk in chunks]
            return as_text(pa.concat_arrays(chunks))
        except pa.ArrowException as error:
            raise InputError(
                f"{self.table.name}, column {name!r}: cells of the type {chunks[0].type} can't be read. "
                "Give each value a column of its own, or pass --ignore."
            ) from error

    def split(self, mask: np.ndarray) -> tuple["Part", "Part"]:
        """The rows that `mask` marks, and the others. This part is emptied, to free its memory."""
        sides = [
            (side, replace(self, batches=[], times=None if self.times is None else self.times[side]))
            for side in (mask, ~mask)
        ]
        start = 0
        while self.batches:
            batch = self.batches.pop(0)
            for side, part in sides:
                if (chosen := side[start : start + len(batch)]).any():
                    part.batches.append(batch if chosen.all() else batch.where(chosen))
            start += len(batch)
        return sides[0][1], sides[1][1]

    def refusal(self, name: str, wrong: np.ndarray, problem: str) -> InputError:
        """The error for the first cell that `wrong` marks."""
        index = int(np.argmax(wrong))
        row = np.concatenate([batch.rows for batch in self.batches])[index]
        cell = as_text(self.column(name)[index : index + 1])[0].as_py()
        return InputError(f"{self.table.where(row, self.positions[name])}: {cell[:60]!r} {problem}")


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
            chunk = np.asarray((self.remap() if self.remap else self.values)[rows])
            if chunk.dtype.kind == "f" and (infinite := np.isinf(to_float32(chunk))).any():
                row, column = np.argwhere(infinite.reshape(len(chunk), -1))[0]
                raise InputError(f"{self.name}, row {rows.start + row + 1}, column {column + 1}: {INFINITE}")
            yield chunk
