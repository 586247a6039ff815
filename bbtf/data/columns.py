"""Loads the training tables and settles what each column is for."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from bbtf.data.cells.dates import shows_day_first
from bbtf.data.cells.numbers import parse_numbers
from bbtf.data.convert import read_dates
from bbtf.data.kinds import Finding, infer
from bbtf.data.matching import feature_names, layouts_of, match_names, match_positions, require_columns
from bbtf.data.names import input_names, is_counter_name, is_id_name, is_saved_index, listed, name_key
from bbtf.data.options import ReadOptions
from bbtf.data.parts import Part, load
from bbtf.data.rows import Rows
from bbtf.data.schema import Schema, StringColumn, StringKind
from bbtf.data.sources import Opened
from bbtf.data.table import Table
from bbtf.errors import InputError

log = logging.getLogger(__name__)

_STRING_KINDS = ("category", "date", "text")


class Columns:
    """The columns of the first labeled table, with the options spelled as that table spells them."""

    def __init__(self, table: Table, options: ReadOptions, has_labels: bool) -> None:
        self.table, self.options = table, options
        self.names = list(table.names[: table.real_width])
        self.label = self._find_label() if has_labels else None
        self.id, self.group, self.time = (
            name and table.finder.require(name, flag)
            for name, flag in ((options.id, "--id"), (options.group, "--group"), (options.time, "--time"))
        )
        self.kinds = {table.names[at]: "category" for at in table.categorical if table.names[at] != self.label}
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
        label = table.finder.require(asked, "--label") if asked else table.finder.default_label() or table.label
        if label is None and table.header is None:
            raise InputError(f"{table.name} has no header. Say where the label is with --label first or --label last.")
        if label is None:
            raise InputError(
                f"{table.name} has no column called label, class, target or y. Name the label with --label. "
                f"Its columns: {listed(table.names, 20)}."
            )
        return label

    def read(self, sources: Sequence[Opened]) -> tuple[Schema, dict[int, Part]]:
        """The schema, and by their index the tables that it was inferred from. The others need it to be matched."""
        tables = {index: source for index, source in enumerate(sources) if isinstance(source, Table)}
        positions = {index: found for index, table in tables.items() if (found := self._positions(table))}
        # An id needs all its digits, which float32 doesn't keep.
        numeric = [name for name in self.features if not is_id_name(name) and not is_counter_name(name)]
        numeric = [name for name in numeric if self.kinds.get(name, "number") == "number"]
        measured = [name for name in (*self.features, self.time) if self.kinds.get(name or "", "number") == "number"]
        marks = {at: tables[at].marks([own[name] for name in measured if name in own]) for at, own in positions.items()}
        style = next((own.shown for own in marks.values() if own.shown), None) or marks[0].style()
        decimals = {index: own.style(style).decimal_in(tables[index].separator) for index, own in marks.items()}
        parts = load([Part(tables[index], positions[index], decimals[index]) for index in positions], numeric)
        if not len(parts[0]):
            raise InputError(f"{self.table.name} has no rows.")
        schema = replace(self._infer([part for part in parts if len(part)]), number_style=style)
        for part in parts:
            require_columns(part.table, part.positions, feature_names(schema))
        return schema, dict(zip(positions, parts, strict=True))

    def _positions(self, table: Table) -> dict[str, int]:
        if table.named and self.table.named:
            return match_names(table, [*self.features, self.label, self.id, self.group, self.time])
        if table is self.table:
            return {name: position for position, name in enumerate(self.names)}
        return match_positions(table, layouts_of(self.names, self.features, self.label), self.label)

    def _infer(self, parts: Sequence[Part]) -> Schema:
        found = {}
        for name in self.features:
            own = [part for part in parts if name in part.positions]
            finding = infer(name, own, self.kinds.get(name))
            if finding.kind == "id" and self.table.is_array:
                is_text = own[0].is_text(name) and parse_numbers(own[0].column(name), ".")[1].any()
                finding = infer(name, own, "category" if is_text else "number")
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
        forced = {name for name, kind in self.kinds.items() if kind in ("number", "boolean", "date")}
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
            lenient=tuple(name for name in found if found[name].kind == "empty" or name in forced),
            unlabeled_value=self.options.unlabeled_value,
        )

    def _string_columns(self, found: dict[str, Finding]) -> tuple[StringColumn, ...]:
        strings = {name: finding for name, finding in found.items() if finding.kind in _STRING_KINDS}
        # A column of dates that doesn't show its order takes that of the others.
        shown = {finding.day_first for finding in strings.values()} - {None}
        shared = shown.pop() if len(shown) == 1 else None
        columns = []
        for (name, finding), safe in zip(strings.items(), input_names(strings), strict=True):
            orders = (self.options.day_first, finding.day_first, shared) if finding.kind == "date" else ()
            day_first = next((order for order in orders if order is not None), None)
            columns.append(StringColumn(name, cast(StringKind, finding.kind), safe, finding.spellings, day_first))
        return tuple(columns)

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


def read_times(
    parts: Sequence[Part | Rows], labeled: Sequence[np.ndarray], name: str | None, day_first: bool | None
) -> list[np.ndarray | None]:
    """Each part's column `name`: numbers as they are, and dates as seconds. The `labeled` rows must have one."""
    timed = {at: part for at, part in enumerate(parts) if isinstance(part, Part) and part.is_text(name or "")}
    found = {}
    for index, mask in enumerate(labeled):
        if name and (part := timed.get(index)):
            found[index], unread = parse_numbers(part.column(name), part.decimal)
            if unread.any():
                if day_first is None:
                    day_first = shows_day_first(text for other in timed.values() for text in other.texts(name)[0])
                parsed, codes = read_dates(part, name, day_first)
                found[index] = ((parsed - np.datetime64(0, "s")) / np.timedelta64(1, "s"))[codes]
            if (missing := mask & np.isnan(found[index])).any():
                raise part.refusal(name, missing, "is no time, and every labeled row needs one (--time).")
        elif name and mask.any():
            raise InputError(f"Every labeled file needs the column {name!r} (--time).")
    return [found.get(index) for index in range(len(parts))]
