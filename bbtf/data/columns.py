"""Loads the training tables and settles what each column is for."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from bbtf.data.cells import dates
from bbtf.data.cells import numbers as cells
from bbtf.data.convert import read_dates, read_texts
from bbtf.data.kinds import Finding, infer
from bbtf.data.matching import layouts_of, match_names, match_positions
from bbtf.data.names import input_names, is_counter_name, is_id_name, is_saved_index, listed, name_key
from bbtf.data.options import ReadOptions
from bbtf.data.schema import Schema, StringColumn, StringKind
from bbtf.data.spool import Spool
from bbtf.data.table import Part, Table
from bbtf.errors import InputError

log = logging.getLogger(__name__)

_STRING_KINDS = ("category", "date", "text")


def load(table: Table, positions: dict[str, int], numeric: Sequence[int], spool: Spool) -> Part:
    wanted, batches = set(positions.values()), []

    def matrices() -> Iterator[np.ndarray]:
        for batch in table.read(numeric):
            others = {at: column for at, column in batch.others.items() if at in wanted}
            batches.append(replace(batch, numbers=np.empty(0), others=others))
            yield batch.numbers

    kept = spool.keep(matrices())
    return Part(
        table, positions, [replace(batch, numbers=numbers) for batch, numbers in zip(batches, kept, strict=True)]
    )


class Columns:
    """The columns of the first labeled table, with the options spelled as that table spells them."""

    def __init__(self, table: Table, options: ReadOptions, spool: Spool, *, labeled: bool) -> None:
        self.table, self.options, self.spool = table, options, spool
        self.names = list(table.names[: table.real_width])
        self.label = self._find_label() if labeled else None
        self.id, self.group, self.time = (
            name and table.finder.require(name, flag)
            for name, flag in ((options.id, "--id"), (options.group, "--group"), (options.time, "--time"))
        )
        self.kinds = {
            table.names[position]: "category" for position in table.categorical if table.names[position] != self.label
        }
        self.kinds |= {table.finder.require(name, "--kind"): kind for name, kind in options.kinds.items()}
        self.dropped = {name: "saved index" for name in self.names if is_saved_index(name) and name not in self.kinds}
        self.dropped |= {table.finder.require(name, "--ignore"): "ignored" for name in options.ignore}
        if self.label is not None and self.label in (self.id, self.group, self.time, *self.dropped):
            raise InputError(f"{table.name}: column {self.label!r} is the label, so it can't have another use.")
        roles = {self.label, self.id, self.group, self.time, *self.dropped}
        if self.id is None:
            free = (name for name in self.names if name not in roles and name not in self.kinds)
            self.id = next((name for name in free if name_key(name) == "id"), None)
        self.features = [name for name in self.names if name not in roles and name != self.id]
        self.unnamed = {table.names[at] for at, name in enumerate(table.header or ()) if not name}

    def _find_label(self) -> str:
        asked, table = self.options.label, self.table
        if asked in ("first", "last") and table.finder.find(asked) is None:
            named = zip(self.names, table.header or self.names, strict=False)
            real = [name for name, written in named if written and not is_saved_index(name)]
            return real[0 if asked == "first" else -1]
        label = table.finder.require(asked, "--label") if asked else table.finder.default_label()
        if label is None and table.header is None:
            raise InputError(f"{table.name} has no header. Say where the label is with --label first or --label last.")
        if label is None:
            raise InputError(
                f"{table.name} has no column called label, class, target or y. Name the label with --label. "
                f"Its columns: {listed(table.names, 20)}."
            )
        return label

    def load(self, table: Table) -> Part | None:
        """None if the columns can't be matched before it is known which of them are features."""
        if table.named and self.table.named:
            positions = match_names(table, [*self.features, self.label, self.id, self.group, self.time])
        elif table is self.table:
            positions = {name: position for position, name in enumerate(self.names)}
        elif not (positions := match_positions(table, layouts_of(self.names, self.features, self.label), self.label)):
            return None
        # An id needs all its digits, which float32 doesn't keep.
        plain = [name for name in self.features if not is_id_name(name) and not is_counter_name(name)]
        return self._load(table, positions, [name for name in plain if self.kinds.get(name, "number") == "number"])

    def _load(self, table: Table, positions: dict[str, int], numeric: Sequence[str]) -> Part:
        return load(table, positions, [positions[name] for name in numeric if name in positions], self.spool)

    def _find_kinds(self, parts: Sequence[Part]) -> dict[str, Finding]:
        def find(name: str, kind: str | None) -> Finding:
            finding = infer(name, [part for part in parts if name in part.positions], kind)
            if finding.kind == "id" and not self.table.droppable:
                return find(name, "category" if cells.plain_numbers(parts[0].column(name), ".") is None else "number")
            return finding

        found = {name: find(name, self.kinds.get(name)) for name in self.features}
        # A column that began as numbers and turned out to be strings has lost its spelling, so it is read again.
        strings = [name for name in found if found[name].kind in _STRING_KINDS]
        numbers = [name for name in found if found[name].kind in ("number", "empty")]
        again: dict[str, str] = {}
        for part in parts:
            if lost := [name for name in strings if any(part.positions.get(name) in b.slots for b in part.batches)]:
                part.batches.clear()
                part.batches = self._load(part.table, part.positions, numbers).batches
                again |= {name: found[name].kind for name in lost}
        return found | {name: find(name, kind) for name, kind in again.items()}

    def infer(self, parts: Sequence[Part]) -> Schema:
        found = {}
        for name, finding in self._find_kinds([part for part in parts if len(part)]).items():
            if finding.kind == "id" and self.id is None and is_id_name(name):
                self.id = name
            elif finding.kind == "id" or (finding.kind == "empty" and name in self.unnamed):
                self.dropped[name] = "different in every row" if finding.kind == "id" else "empty"
            else:
                found[name] = finding
        self._log(found)
        if not found:
            raise InputError(
                f"{self.table.name} has no column left to learn from. "
                "To keep one that looks like an id or a row number, pass --kind COLUMN=number or COLUMN=category."
            )
        numbers = tuple(name for name, finding in found.items() if finding.kind not in _STRING_KINDS)
        others = {*found, self.label, self.id, self.group}
        return Schema(
            shape=(len(numbers),),
            numbers=numbers if self.table.named else None,
            strings=self._string_columns(found),
            label=self.label,
            id=self.id,
            group=self.group,
            time=self.time,
            columns=tuple(self.names),
            unused=tuple(name for name in self.names if name not in others),
            booleans=tuple(name for name in numbers if found[name].kind == "boolean"),
            lenient=tuple(
                name
                for name in found
                if found[name].kind == "empty" or self.kinds.get(name) in ("number", "boolean", "date")
            ),
            unlabeled_value=self.options.unlabeled_value,
        )

    def _string_columns(self, found: dict[str, Finding]) -> tuple[StringColumn, ...]:
        strings = {name: finding for name, finding in found.items() if finding.kind in _STRING_KINDS}
        # A column of dates that doesn't show its order takes that of the others.
        shown = {finding.day_first for finding in strings.values()} - {None}
        shared = shown.pop() if len(shown) == 1 else None
        columns = []
        for (name, finding), safe in zip(strings.items(), input_names(strings), strict=True):
            orders = (self._day_first(), finding.day_first, shared) if finding.kind == "date" else ()
            day_first = next((order for order in orders if order is not None), None)
            columns.append(StringColumn(name, cast(StringKind, finding.kind), safe, finding.spellings, day_first))
        return tuple(columns)

    def _day_first(self) -> bool | None:
        return None if self.options.date_order is None else self.options.date_order == "day-first"

    def read_times(self, parts: Sequence[Part]) -> None:
        """Sets `Part.times`: numbers as they are, and dates as seconds."""
        if (name := self.time) is None:
            return
        timed = [part for part in parts if name in part.positions and len(part)]
        day_first = self._day_first()
        for part in timed:
            part.times, unread = cells.parse_numbers(part.column(name), part.table.decimal)
            if unread.any():
                if day_first is None:
                    day_first = dates.shows_day_first(text for other in timed for text in read_texts(other, name)[0])
                texts, codes = read_texts(part, name)
                parsed = read_dates(part, name, texts, codes, day_first)
                part.times = ((parsed - np.datetime64(0, "s")) / np.timedelta64(1, "s"))[codes]

    def _log(self, found: dict[str, Finding]) -> None:
        lines = defaultdict(list)
        for name, finding in found.items():
            lines["number, all missing" if finding.kind == "empty" else finding.kind].append(name)
        for role, column in (("id", self.id), ("group", self.group), ("time", self.time)):
            if column:
                lines[role].append(column)
        for name, reason in self.dropped.items():
            lines[f"left out ({reason})"].append(name)
        text = [f"  {what}: {listed(names)}" for what, names in lines.items()]
        notes = [f"  in {name}, {finding.note}" for name, finding in found.items() if finding.note]
        log.info("Columns (to change one, pass --kind COLUMN=KIND):\n%s", "\n".join(text + notes[:10]))
