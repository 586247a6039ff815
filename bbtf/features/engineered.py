"""Steps that state what the user knows about the columns. They learn nothing."""

import difflib
import math
from itertools import combinations
from typing import ClassVar

from pydantic import StrictInt

from bbtf.data.names import listed, stand_in_names
from bbtf.errors import InputError
from bbtf.layers.engineered import Operation, Pairwise, Pick, SortColumns
from bbtf.training import Context, FeatureLearner, Fitted, Problem

MAX_PAIRS = 5000


class OnColumns(FeatureLearner):
    random = False
    fewest: ClassVar[int] = 2
    columns: tuple[StrictInt | str, ...] | None = None
    """Names, or positions from 0, among the columns that reach this step. By default, all."""

    def choose(self, data: Problem) -> tuple[list[int], list[str]]:
        """The chosen columns' positions, and the names of all columns."""
        names = list(data.names or stand_in_names(data.width))
        wanted = range(data.width) if self.columns is None else self.columns
        positions = list(dict.fromkeys(self._position(column, names, data) for column in wanted))
        if len(positions) < self.fewest:
            raise InputError(f"{self.kind()} needs {self.fewest} or more different columns, and has {len(positions)}")
        return positions, names

    def _position(self, column: int | str, names: list[str], data: Problem) -> int:
        if isinstance(column, int):
            if not -len(names) <= column < len(names):
                raise InputError(f"{self.kind()}: there is no column {column}; they run from 0 to {len(names) - 1}")
            return column % len(names)
        if column in names:
            return names.index(column)
        if data.names is None:
            raise InputError(f"{self.kind()}: an earlier step mixed the columns, so none is called {column!r}")
        if data.schema and (kinds := [own.kind for own in data.schema.strings if own.name == column]):
            parts = listed([name for name in names if name.startswith((f"{column}=", f"{column}:"))], 4)
            raise InputError(
                f"{self.kind()} takes numbers, and {column!r} is a {kinds[0]} column. Name its values ({parts}), "
                "or compare it with another through the setting `equal` of the step `columns`"
            )
        close = difflib.get_close_matches(column, names, 1)
        advice = f"did you mean {close[0]!r}?" if close else f"there are {listed(names, 20)}"
        raise InputError(f"{self.kind()}: there is no column {column!r}; {advice}")


class Keep(OnColumns):
    """Keeps only these columns."""

    fewest = 1

    def fit(self, data: Problem, context: Context) -> Fitted:
        positions, names = self.choose(data)
        return Pick(positions, [names[position] for position in positions])


class Sorted(OnColumns):
    """Sorts each row's values in these columns, for things that have no order, such as a triangle's sides."""

    def fit(self, data: Problem, context: Context) -> Fitted:
        positions, names = self.choose(data)
        for rank, position in enumerate(sorted(positions)):
            names[position] = f"sorted {rank + 1}"
        return SortColumns(positions, names)


class OnPairs(OnColumns):
    operation: ClassVar[Operation]

    def fit(self, data: Problem, context: Context) -> Fitted:
        positions, names = self.choose(data)
        if (count := math.comb(len(positions), 2)) > MAX_PAIRS:
            raise InputError(
                f"{self.kind()} would add {count:,} columns, and the limit is {MAX_PAIRS:,}: set `columns`"
            )
        added = [f"{names[a]}{self.operation}{names[b]}" for a, b in combinations(positions, 2)]
        return Pairwise(self.operation, positions, names + added)


class Differences(OnPairs):
    """Adds a - b for each pair of these columns."""

    operation = "-"


class Ratios(OnPairs):
    """Adds a / b for each pair of these columns, or 0 where b is 0."""

    operation = "/"


class Products(OnPairs):
    """Adds a × b for each pair of these columns."""

    operation = "*"


class Equal(OnPairs):
    """Adds 1 or 0 for each pair of these numeric columns. For categories, see `equal` of the step `columns`."""

    operation = "=="
