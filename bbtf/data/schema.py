"""What a model expects of its rows. Stored in config.json and in the SavedModel."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Literal

from bbtf.data.cells.marks import NumberStyle
from bbtf.data.names import stand_in_names

StringKind = Literal["category", "date", "text", "image", "sparse"]


@dataclass(frozen=True)
class StringColumn:
    """A column that reaches the graph as strings. A missing value is the empty string."""

    name: str
    kind: StringKind
    input: str
    """The name of the SavedModel's input: `name`, made safe for TensorFlow."""
    spellings: tuple[str, ...] = ()
    """A small category's values in training, so that `RED` in a later file is read as `red`."""
    day_first: bool | None = None
    """How training read dates such as 01/02/2024, or None if it met none."""


IMAGE = StringColumn("image", "image", "image")
"""The one column of a folder of images. Rows hold each file's path in it, and the graph is given the file's bytes."""
SPARSE = StringColumn("x", "sparse", "x")
"""The one column of a model whose rows stay sparse."""


@dataclass(frozen=True)
class Schema:
    """The columns of the training data, and how each was read."""

    shape: tuple[int, ...]
    """One row of the `features` input: (numeric columns,) or an image's shape."""
    numbers: tuple[str, ...] | None = None
    """The numeric columns' names in order, or None where the data had no names."""
    strings: tuple[StringColumn, ...] = ()
    label: str | None = None
    id: str | None = None
    group: str | None = None
    time: str | None = None
    columns: tuple[str, ...] = ()
    """Every column of the training table in order, for files with no header. Empty after training on an array."""
    unused: tuple[str, ...] = ()
    """The columns that are neither features nor label, id or group."""
    booleans: tuple[str, ...] = ()
    """The numeric columns that hold words for true and false."""
    lenient: tuple[str, ...] = ()
    """The columns in which a cell that can't be read counts as missing, where it would otherwise be refused."""
    unlabeled_value: str | None = None
    number_style: NumberStyle | None = None
    """How training read 1.234 and 1,234. With None, each file shows its own style."""
    sparse_width: int | None = None
    """The columns of the training matrix, if its rows reach the graph as the strings of `SPARSE`."""
    first_index: int = 1
    """The index of the first column in a LIBSVM file."""

    @property
    def image_files(self) -> bool:
        return IMAGE in self.strings

    def number_columns(self) -> tuple[str, ...]:
        """`numbers`, or the stand-in names of numeric columns that had none."""
        if self.numbers is not None:
            return self.numbers
        if not self.columns:
            return stand_in_names(math.prod(self.shape))
        others = {self.label, self.id, self.group, *self.unused, *(column.name for column in self.strings)}
        return tuple(name for name in self.columns if name not in others)

    def plain_numbers(self) -> list[str]:
        return [name for name in self.number_columns() if name not in self.booleans]

    def id_column(self) -> str | None:
        """A model that was trained without ids still carries a column called id through."""
        return self.id or (None if "id" in map(str.lower, self.columns) else "id")

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Schema":
        strings = tuple(StringColumn(**_with_tuples(column)) for column in stored["strings"])
        style = NumberStyle(**stored["number_style"]) if stored.get("number_style") else None
        return cls(**{**_with_tuples(stored), "strings": strings, "number_style": style})


def _with_tuples(stored: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}
