"""Rows of a table, with their columns found by name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from bbtf.data import limits
from bbtf.data.cells.formulas import unguarded
from bbtf.data.cells.text import as_text, distinct
from bbtf.data.names import LABEL_NAMES, name_key
from bbtf.data.spool import stack
from bbtf.data.table import Batch, Table
from bbtf.errors import InputError


@dataclass(frozen=True)
class Part:
    """It starts with no rows. `chunks` and `load` give parts that have some."""

    table: Table
    positions: dict[str, int]
    """Where in the table each of the schema's columns is."""
    decimal: str
    batch: Batch = field(default_factory=lambda: Batch(np.empty((0, 0)), {}, {}, np.empty(0)))

    def __len__(self) -> int:
        return len(self.batch)

    def chunks(self, numeric: Sequence[str]) -> Iterator["Part"]:
        """The table from its start. The `numeric` columns may come as float32, which doesn't keep their spelling."""
        positions = [self.positions[name] for name in numeric if name in self.positions]
        return (replace(self, batch=batch) for batch in self.table.read(positions, self.decimal))

    def is_text(self, name: str) -> bool:
        return self.positions.get(name) in self.batch.others

    def numbers(self, name: str) -> np.ndarray:
        return self.batch.numbers[:, self.batch.slots[self.positions[name]]]

    def column(self, name: str) -> pa.Array:
        column = self.batch.others[self.positions[name]]
        try:
            as_text(column[:1024])
        except pa.ArrowException as error:
            raise InputError(
                f"{self.table.name}, column {name!r}: cells of the type {column.type} can't be read. "
                "Give each value a column of its own, or pass --ignore."
            ) from error
        return column

    def texts(self, name: str) -> tuple[list[str], np.ndarray]:
        """A column's different texts, and each row's index into them."""
        texts, codes = distinct(self.column(name))
        if max(map(len, texts), default=0) > limits.CELL_LENGTH:
            too_long = np.array([len(text) > limits.CELL_LENGTH for text in texts])[codes]
            raise self.refusal(name, too_long, f"starts a cell over the limit of {limits.CELL_LENGTH:,} characters.")
        return list(map(unguarded, texts)), codes

    def where(self, index: int, name: str) -> str:
        column = self.positions[name] + 1 if self.table.header is None else repr(self.table.names[self.positions[name]])
        return f"{self.table.name}, row {self.batch.rows[index]}, column {column}"

    def refusal(self, name: str, wrong: np.ndarray, problem: str) -> InputError:
        """The error for the first cell that `wrong` marks."""
        index = int(np.argmax(wrong))
        cell = as_text(self.column(name)[index : index + 1])[0].as_py()
        return InputError(f"{self.where(index, name)}: {cell[:60]!r} {problem}")


def load(parts: Sequence[Part], numeric: Sequence[str]) -> list[Part]:
    """Each part with all its table's rows. A `numeric` column that is text in any chunk is read again, as text."""
    textual = {name for part in parts for name in filter(next(part.chunks(numeric), part).is_text, numeric)}
    while True:
        numeric = [name for name in numeric if name not in textual]
        loaded: list[Part] = []
        for part in parts:
            loaded.append(_whole(part, numeric, textual, sum(other.batch.numbers.nbytes for other in loaded)))
        if textual.isdisjoint(numeric):
            return loaded


def _whole(part: Part, numeric: Sequence[str], textual: set[str], bytes_held: int) -> Part:
    """Adds to `textual` the numeric columns that turn out not to be. The result is then incomplete."""
    labels = (at for at, name in enumerate(part.table.names) if name_key(name) in LABEL_NAMES)
    wanted, width, batches = {*part.positions.values(), *labels}, sum(name in part.positions for name in numeric), []

    def matrices() -> Iterator[np.ndarray]:
        yield np.empty((0, width), np.float32)
        for chunk in part.chunks(numeric):
            if len(chunk.batch.slots) < width:
                textual.update(filter(chunk.is_text, numeric))
                continue
            others = {at: column for at, column in chunk.batch.others.items() if at in wanted}
            batches.append(replace(chunk.batch, numbers=np.empty(0), others=others))
            yield chunk.batch.numbers

    numbers = stack(matrices(), bytes_held)
    if not batches:
        return part
    others = {at: _joined([batch.others.pop(at) for batch in batches]) for at in list(batches[0].others)}
    return replace(part, batch=Batch(numbers, batches[0].slots, others, np.concatenate([b.rows for b in batches])))


def _joined(chunks: list[pa.Array]) -> pa.Array:
    """Strings become large strings, since their offsets would overflow at 2 GB."""
    as_they_are = len({chunk.type for chunk in chunks}) == 1 and not pa.types.is_string(chunks[0].type)
    return pa.concat_arrays(chunks if as_they_are else list(map(as_text, chunks)))
