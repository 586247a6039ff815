"""Where the table is in a text file or a sheet: below any title and header, and above no row of totals."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bbtf.data import limits
from bbtf.data.cells.dates import looks_like_date
from bbtf.data.cells.numbers import parse_number
from bbtf.data.cells.text import as_text, is_missing
from bbtf.data.names import LABEL_NAMES, name_key
from bbtf.data.table import Batch
from bbtf.errors import InputError

SAMPLE_ROWS = 200
_TITLE_ROWS = 30
_ROWS_BELOW = 20
_COLUMNS_JUDGED = 100
_RULE = re.compile(r"[-=]*")  # A line under the header, or a row of units that has none.
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)

Row = list[str]


@dataclass(frozen=True)
class Layout:
    width: int
    header: tuple[str, ...] | None
    skipped_rows: int
    """The rows above the first row of data, the header among them."""
    body: list[Row]
    ends_blank: bool


def find_layout(name: str, rows: list[Row], known: Collection[str]) -> Layout:
    """`rows` are the first ones of the source. `known` are column names that the header may hold."""
    filled = [index for index, row in enumerate(rows) if any(row)][:SAMPLE_ROWS]
    if not filled:
        raise InputError(f"{name} is empty.")
    table = [rows[index] for index in filled]
    width = usual_width(table)
    limits.check(name, "columns", width, limits.COLUMNS)
    top, has_header = _find_top(table, width, {name_key(column) for column in known})
    header = table[top] if has_header else None
    if has_header and top + 1 < len(table) and all(_RULE.fullmatch(cell) for cell in table[top + 1]):
        top += 1
    body = table[top + has_header :]
    ends_blank = width > 1 and bool(body) and not any(row[-1] for row in body)
    if header is not None:
        if len(header) == width - 1 and len(body) > 1:  # A separator ends each row, or R wrote row names.
            header = [*header, ""] if ends_blank else ["", *header]
        elif len(header) == width + 1 and not header[-1]:
            header = header[:-1]
        width = len(header)
    return Layout(width, tuple(header) if header else None, filled[top] + has_header, body, ends_blank)


def usual_width(rows: Sequence[Row]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width))


def refuse_totals(name: str, last: Batch) -> None:
    """A row of totals is the only one that starts with a word such as Total, and it has no other word."""
    if last.rows[-1] < 4 or 0 not in last.others or not _TOTAL.fullmatch(as_text(last.others[0][-1:])[0].as_py()):
        return
    first, rest = as_text(last.others[0]).to_pylist(), (column for at, column in last.others.items() if at)
    if first.count(first[-1]) == 1 and all(is_value(as_text(column[-1:])[0].as_py()) for column in rest):
        raise InputError(f"{name}, row {last.rows[-1]}: this is a row of totals. Delete it.")


def _find_top(rows: list[Row], width: int, known: set[str]) -> tuple[int, bool]:
    """The index of the table's first row, and whether that is a header."""
    titles = 0
    while titles < min(_TITLE_ROWS, len(rows) - 1) and _may_be_title(rows, titles, width):
        titles += 1
    for top in range(titles, -1, -1):
        row = rows[top]
        wide_enough = len(row) >= width - 1 if top == titles else len(row) == width and any(row[1:])
        if wide_enough and _is_header(row, rows[top + 1 :], width, known):
            return top, True
    # With no header below them, rows that look like titles may be sparse or ragged rows of data.
    return next((top for top in range(titles) if not _stands_apart(rows[top], rows[titles:])), titles), False


def _stands_apart(row: Row, table: list[Row]) -> bool:
    """Whether this is a lone text, on a line of its own or above a column of numbers."""
    return not any(row[1:]) and (len(row) < len(table[0]) or all(is_value(other[0]) for other in table))


def _may_be_title(rows: list[Row], index: int, width: int) -> bool:
    """A title, a note such as `Exported,2024-01-31`, or a row of group names above the header."""
    row, following = rows[index], rows[index + 1]
    cells = [cell for cell in row if cell]
    if is_value(cells[0]) and not looks_like_date(cells[0]):
        return False
    if (row[0].startswith("#") and len(row) != width) or (row[0].endswith(":") and len(cells) < width):
        return True
    if len(cells) < width and len(cells) <= max(2 if row[0] else 1, width // 2):
        return True
    return len(set(cells)) < len(set(following)) == width and not any(map(is_value, [*cells, *following]))


def _is_header(row: Row, below: list[Row], width: int, known: set[str]) -> bool:
    keys = [name_key(cell) for cell in row]
    if known and 2 * len(known.intersection(keys)) > max(len(known), width // 2):
        return True
    below = [other for other in below if len(other) == width]
    names = known.union(LABEL_NAMES)
    for position, key in enumerate(keys[:width]):
        if key in names and not is_value(key) and all(other[position] != row[position] for other in below):
            return bool(below) or not any(map(is_value, filter(None, row)))
    if _counts_columns(row, below):
        return True
    # Words above columns of numbers are names; numbers above them are data.
    votes = 0
    for position, cell in enumerate(row[: min(width, _COLUMNS_JUDGED)]):
        cells = [other[position] for other in below[:_ROWS_BELOW] if not is_missing(other[position])]
        if not is_missing(cell) and 2 * sum(map(is_value, cells)) >= len(cells):
            votes += -1 if is_value(cell) else bool(cells)
    if votes:
        return votes > 0
    recurs = any(cell and cell == other[position] for other in below for position, cell in enumerate(row[:width]))
    return not recurs and not any(map(is_value, filter(None, row)))


def _counts_columns(row: Row, below: list[Row]) -> bool:
    """Whether this is 0,1,2,..., as pandas names an array's columns. In a narrow table of integers that is data."""
    cells = row[1:] if row[0] == "" else row
    if cells != [str(number) for number in range(len(cells))]:
        return False
    return len(cells) > 5 or any(all("." in other[at] for other in below) for at in range(len(row)) if len(below) > 1)


def is_value(cell: str) -> bool:
    return parse_number(cell) is not None or looks_like_date(cell)
