"""Dates as people write them, to seconds since 1970 in UTC.

The reader and the graph run the same code: `REWRITES` are RE2 expressions, which Arrow and TensorFlow both use, and
`seconds` takes arrays or tensors.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_NAMES = "jan|uary feb|ruary mar|ch apr|il may| jun|e jul|y aug|ust sep|t|tember oct|ober nov|ember dec|ember"
_MONTHS = [f"{name[:3]}(?:{name[3:]})" for name in _NAMES.split()]
_MONTH, _DAY, _YEAR = rf"({'|'.join(_MONTHS)})\.?", r"(\d\d?)(?:st|nd|rd|th|\.)?", r"(\d{4}|\d\d)"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
# Each layout becomes year|month|day|order. The order is 0 if the month is known, 1 if not, and 2 for a date with dots.
_LAYOUTS = {
    r"(\d{4})[-/.](0?[1-9]|1[0-2])[-/.](\d\d?)": r"\1|\2|\3|0",
    rf"{_DAY}[-/ ]?{_MONTH},?[-/ ]?{_YEAR}": r"\3|\2|\1|0",
    rf"{_MONTH} {_DAY},? {_YEAR}": r"\3|\1|\2|0",
    rf"(\d\d?)[-/](\d\d?)[-/]{_YEAR}": r"\3|\1|\2|1",
    rf"(\d\d?)\.(\d\d?)\.{_YEAR}": r"\3|\1|\2|2",
}
_OFFSET = r"(?:\+|(-))(\d\d?)(?::?([0-5]\d))?(?: ?[(\[].*[)\]])?"
REWRITES = (
    (r"[\s\pZ]+", " "),
    (f"^{_WEEKDAY}", ""),
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)(t|$)", r"\1-\2-\3\4"),
    *((rf"^{layout}(\D|$)", rf"{fields}|\4") for layout, fields in _LAYOUTS.items()),
    *((rf"^(\d+)\|{name}\|", rf"\1|{number}|") for number, name in enumerate(_MONTHS, 1)),
    (r"^(69|[7-9]\d)\|", r"19\1|"),
    (r"^(\d\d)\|", r"20\1|"),
    # Then hour|minute|second. A 0 goes before each optional part, so that an absent one is a number too.
    (r"\|[+-]\d\d?$", "?"),  # After a bare date, this is more likely a counter than a zone.
    (r"\|t(\d\d)(\d\d)(\d\d)", r"|t\1:\2:\3"),
    (r"\|t(\d\d)(\d\d)", r"|t\1:\2"),
    (r"\|(?:(?:t|,? )(\d\d?)(?::([0-5]\d)(?::([0-5]\d)(?:[.,]\d+)?)?)?)? ?([^|\d][^|]*)?$", r"|0\1|0\2|0\3|\4"),
    # Then the hours to add for PM, and the zone as sign|hours|minutes.
    (r"\|012(\|\d+\|\d+\|[ap]\.?m)", r"|0\1"),
    (r"\|p\.?m\.?", "|12h"),
    (rf"\|(?:(12)h|a\.?m\.?)? ?(?:z|utc?|gmt)? ?(?:{_OFFSET})?$", r"|0\1|\21|0\3|0\4"),
    # A spreadsheet's serial number has the order 3. It counts days from 30 December 1899, and its fraction is a time.
    (r"^([1-7]\d{4})(\.\d+)?$", r"1899|12|\1|3|0\2|0|0|0|1|0|0"),
)
"""Applied in turn to a trimmed date in lower case, these give a string that matches `FIELDS`."""
FIELDS = r"\d{4}(\|-?\d+(\.\d+)?){10}"
NO_DATE = "|".join("0" * 11)

_DATE = re.compile(rf"(?:{_WEEKDAY})?(?:{'|'.join(_LAYOUTS)})((T|,? +)\d\d?:\d\d.{{0,60}})?", re.IGNORECASE)
_VERSION = re.compile(r"(\d\.\d\d?|\d\d\.\d)\.\d\d")


def seconds(fields: Sequence[Any], day_first: Any, where: Callable[..., Any]) -> tuple[Any, Any]:
    """The time that the 11 fields stand for, and whether they make a date. `where` is NumPy's or TensorFlow's.

    `day_first` is 1, 0, or -1 if training didn't show it. Then a date must show its own order, and dots mean day first.
    """
    year, first, second, order, hour, minute, rest, pm, sign, zone_hours, zone_minutes = fields
    unsettled, serial = (order == 1) | (order == 2), order == 3
    evident = (first > 12) | ((order == 2) & (second <= 12))
    swapped = unsettled & ((day_first == 1) | ((day_first == -1) & evident))
    ambiguous = (order == 1) & (day_first == -1) & (first <= 12) & (second <= 12) & (first != second)
    month, day = where(swapped, second, first), where(swapped, first, second)
    start = month_start(year, month)
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (start + day <= month_start(year, month + 1))
    valid &= (hour + pm < 24) & (zone_hours < 24) & ~ambiguous
    clock = 3600 * (hour + pm) + 60 * minute + rest - sign * (3600 * zone_hours + 60 * zone_minutes)
    clock = where(serial, (86_400 * (30 + hour) + 0.5) // 1, clock)
    return 86_400 * (start + day - 1) + clock, valid | serial


def month_start(year: Any, month: Any) -> Any:
    """Days since 1970. Years are counted from March, so that the leap day comes last."""
    year, month = year + (month - 3) // 12, (month - 3) % 12
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 - 719_468


def parse_dates(texts: Sequence[str], day_first: bool | None) -> np.ndarray:
    """As datetime64[s], NaT for what is no date. A time with no zone is taken as UTC."""
    cells = pc.utf8_lower(pa.array(texts, pa.large_string()))
    for pattern, replacement in REWRITES:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    cells = pc.if_else(pc.match_substring_regex(cells, f"^{FIELDS}$"), cells, NO_DATE)
    fields = pc.split_pattern(cells, "|").flatten().cast(pa.float64()).to_numpy().reshape(-1, 11).T
    values, valid = seconds(fields, -1 if day_first is None else day_first, np.where)
    return np.where(valid, values, np.nan).astype("datetime64[s]")


def iso(dates: np.ndarray) -> list[str]:
    return ["" if text == "NaT" else text.removesuffix("T00:00:00") for text in np.datetime_as_string(dates).tolist()]


def looks_like_date(text: str) -> bool:
    return bool(_DATE.fullmatch(text)) and not _VERSION.fullmatch(text)


def shows_day_first(texts: Iterable[str]) -> bool | None:
    """The order of day and month, if some date shows it. Nobody writes the month first with dots."""
    dots = None
    for match in filter(None, map(re.compile(rf"(?i)(?:{_WEEKDAY})?(\d\d?)([-/.])(\d\d?)[-/.]\d\d").match, texts)):
        if (int(match[1]) > 12) != (int(match[3]) > 12):
            return int(match[1]) > 12
        dots = dots or match[2] == "." or None
    return dots
