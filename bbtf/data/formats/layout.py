"""Where the table is in the first rows of a text file or sheet: its separator, title, header and decimal mark."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bbtf.data import limits
from bbtf.data.cells.dates import looks_like_date
from bbtf.data.cells.numbers import EITHER_DECIMAL, is_missing, parse_number
from bbtf.data.names import LABEL_NAMES, name_key
from bbtf.errors import InputError

SEPARATORS = "\t;,| "
_SAMPLE_ROWS = 200
_TITLE_ROWS = 30
_ROWS_BELOW = 20
_COLUMNS_JUDGED = 100
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_RULE = re.compile(r"[-=]*")  # A line under the header, or a row of units that has none.
_LAST_MARK = re.compile(r"[-+(]?[\d., \xa0]{0,30}([.,])\d+([eE][+-]?\d+)?")

Row = list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    header: tuple[str, ...] | None
    skipped_rows: int
    """The rows above the first row of data, the header among them."""
    skipped_text: str
    decimal: str
    ends_blank: bool


def find_layout(name: str, text: str, known: Collection[str], separator: str | None = None) -> Layout:
    """`text` is the start of the file, in whole rows. `known` are column names that the header may hold."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.ROW_BYTES))
    separator = separator or _find_separator(text)
    rows, line_counts = _split(text, separator)
    filled = [index for index, row in enumerate(rows) if any(row)]
    if not filled:
        raise InputError(f"{name} is empty.")
    table = [rows[index] for index in filled]
    width = _usual_width(table)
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
    skipped = filled[top] + has_header
    lines = itertools.islice(io.StringIO(text, newline=""), line_counts[skipped - 1] if skipped else 0)
    decimal = _find_decimal(name, body, separator)
    return Layout(separator, width, tuple(header) if header else None, skipped, "".join(lines), decimal, ends_blank)


def _split(text: str, separator: str) -> tuple[list[Row], list[int]]:
    """The first rows, and the number of lines up to the end of each."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=separator != " ")
    rows, line_counts, filled = [], [], 0
    for row in reader:
        rows.append(list(map(str.strip, row)))
        line_counts.append(reader.line_num)
        filled += any(rows[-1])
        if filled == _SAMPLE_ROWS:
            break
    return rows, line_counts


def _usual_width(rows: Sequence[Row]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width))


def _find_separator(text: str) -> str:
    """The one that gives the most rows of one width. Commas lose a tie, as they may be decimal commas."""
    if declared := re.match(r'"?sep=([\t;,|])', text):
        return declared[1]
    shares: dict[str, float] = {}
    for separator in filter(text.__contains__, SEPARATORS):
        if separator == " " and shares:
            break
        rows = [row for row in _split(text, separator)[0] if any(row)]
        width = _usual_width(rows) if rows else 0
        if width > 1 and (separator != " " or all(map(_is_value, rows[-1]))):
            shares[separator] = sum(len(row) == width for row in rows) / len(rows)
    return max(shares, key=shares.__getitem__, default=",")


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
    # With no header to vouch for them, rows that look like titles may be sparse or ragged rows of data.
    return next((top for top in range(titles) if not _stands_apart(rows[top], rows[titles:])), titles), False


def _stands_apart(row: Row, table: list[Row]) -> bool:
    """Whether this is a lone text, on a line of its own or above a column of numbers."""
    return not any(row[1:]) and (len(row) < len(table[0]) or all(_is_value(other[0]) for other in table))


def _may_be_title(rows: list[Row], index: int, width: int) -> bool:
    """A title, a note such as `Exported,2024-01-31`, or a row of group names above the header."""
    row, following = rows[index], rows[index + 1]
    cells = [cell for cell in row if cell]
    if _is_value(cells[0]) and not looks_like_date(cells[0]):
        return False
    if (row[0].startswith("#") and len(row) != width) or (row[0].endswith(":") and len(cells) < width):
        return True
    if len(cells) < width and len(cells) <= max(2 if row[0] else 1, width // 2):
        return True
    return len(set(cells)) < len(set(following)) == width and not any(map(_is_value, [*cells, *following]))


def _is_header(row: Row, below: list[Row], width: int, known: set[str]) -> bool:
    keys = [name_key(cell) for cell in row]
    if known and 2 * len(known.intersection(keys)) > max(len(known), width // 2):
        return True
    below = [other for other in below if len(other) == width]
    names = known.union(LABEL_NAMES)
    for position, key in enumerate(keys[:width]):
        if key in names and not _is_value(key) and all(other[position] != row[position] for other in below):
            return bool(below) or not any(map(_is_value, filter(None, row)))
    if _counts_columns(row, below):
        return True
    # Words above columns of numbers are names; numbers above them are data.
    votes = 0
    for position, cell in enumerate(row[: min(width, _COLUMNS_JUDGED)]):
        cells = [other[position] for other in below[:_ROWS_BELOW] if not is_missing(other[position])]
        if not is_missing(cell) and 2 * sum(map(_is_value, cells)) >= len(cells):
            votes += -1 if _is_value(cell) else bool(cells)
    if votes:
        return votes > 0
    recurs = any(cell and cell == other[position] for other in below for position, cell in enumerate(row[:width]))
    return not recurs and not any(map(_is_value, filter(None, row)))


def _counts_columns(row: Row, below: list[Row]) -> bool:
    """Whether this is 0,1,2,..., as pandas names an array's columns. In a narrow table of integers that is data."""
    cells = row[1:] if row[0] == "" else row
    if cells != [str(number) for number in range(len(cells))]:
        return False
    return len(cells) > 5 or any(all("." in other[at] for other in below) for at in range(len(row)) if len(below) > 1)


def _is_value(cell: str) -> bool:
    return parse_number(cell) is not None or looks_like_date(cell)


def _find_decimal(name: str, rows: list[Row], separator: str) -> str:
    """What the numbers that can be read only one way show, and failing that, what goes with the separator."""
    cells = list(itertools.islice(itertools.chain.from_iterable(rows), 20_000))
    if separator != ";" and not any("," in cell for cell in cells):
        return "."
    marked = [match for match in map(_LAST_MARK.fullmatch, cells) if match and parse_number(match[0]) is not None]
    marked = [match for match in marked if match[0].count(match[1]) == 1]
    unclear = {match[1]: match[0] for match in marked if _EITHER_MARK.fullmatch(match[0])}
    telling = {match[1] for match in marked if not _EITHER_MARK.fullmatch(match[0])}
    if separator == ",":
        if telling != {","}:
            return "."
        if "." not in unclear:
            return ","
    elif len(telling) == 1:
        return telling.pop()
    elif telling or separator == ";" or "," not in unclear:
        return EITHER_DECIMAL
    raise InputError(
        f"{name}: the mark in {unclear['.' if separator == ',' else ',']!r} may stand for decimals or thousands. "
        "Save all numbers with decimal points and no thousands separators."
    )
