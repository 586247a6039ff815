"""What the user can say about the training files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from bbtf.errors import InputError

Kind = Literal["number", "boolean", "category", "date", "text"]


@dataclass(frozen=True)
class ReadOptions:
    """How to read the training files.

    Args:
        label: A column, "first" or "last". By default, the column called label, class, target or y.
        id: The column that is copied to the predictions. By default, one with a name such as id or sample_id.
        group: The column whose equal values keep rows in one fold. Not a feature.
        time: The column of numbers or dates that orders the rows. Not a feature.
        ignore: Columns to leave out.
        unlabeled_value: The label that marks an unlabeled row, or "none" if only an empty label does.
        kinds: A `Kind` for each column whose kind should not be inferred.
        date_order: "day-first" or "month-first", for dates such as 01/02/2024 where none of them shows the order.
    """

    label: str | None = None
    id: str | None = None
    group: str | None = None
    time: str | None = None
    ignore: tuple[str, ...] = ()
    unlabeled_value: str | None = None
    kinds: Mapping[str, str] = field(default_factory=dict)
    date_order: str | None = None

    def __post_init__(self) -> None:
        for column, kind in self.kinds.items():
            if kind not in get_args(Kind):
                raise InputError(f"--kind {column}={kind}: the kinds are {', '.join(get_args(Kind))}.")
        if self.date_order not in (None, "day-first", "month-first"):
            raise InputError(f"--date-order {self.date_order}: the orders are day-first and month-first.")

    @property
    def day_first(self) -> bool | None:
        return None if self.date_order is None else self.date_order == "day-first"

    def columns(self) -> list[str]:
        """The columns that these options name."""
        label = None if self.label in ("first", "last") else self.label
        return [name for name in (label, self.id, self.group, self.time, *self.ignore, *self.kinds) if name]
