"""Dates as people write them, to ISO 8601 in UTC."""

import re
import warnings
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

_TIME = r"(?P<time>(T|,? +)\d{1,2}:\d\d.{0,30})?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_YEAR_FIRST = re.compile(rf"\d{{4}}[-/.](0?[1-9]|1[0-2])[-/.]\d\d?{_TIME}")
_YEAR_LAST = re.compile(rf"(?P<a>\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)(?P=mark)(?P<year>\d{{4}}|\d\d){_TIME}")
_NAMED_MONTH = re.compile(
    rf"([a-z]{{3,9}},? )?(\d\d?\.?[- ]?{_MONTH},?[- ]?|{_MONTH} \d\d?(st|nd|rd|th)?,? )(\d{{4}}|\d\d){_TIME}",
    re.IGNORECASE,
)
_COMPACT = re.compile(r"(19|20)\d{6}")
_SERIAL = re.compile(r"[1-7]\d{4}(\.\d+)?")
_SPREADSHEET_EPOCH = np.datetime64("1899-12-30", "s")
_VERSION = re.compile(r"(\d\.\d\d?|\d\d\.\d)\.\d\d")


def looks_like_date(text: str) -> bool:
    patterns = (_YEAR_FIRST, _YEAR_LAST, _NAMED_MONTH)
    return any(pattern.fullmatch(text) for pattern in patterns) and not _VERSION.fullmatch(text)


def shows_day_first(texts: Iterable[str]) -> bool | None:
    """The order of day and month, if some date shows it. Nobody writes the month first with dots."""
    dots = None
    for match in filter(None, map(_YEAR_LAST.fullmatch, texts)):
        first, second = int(match["a"]), int(match["b"])
        if (first > 12) != (second > 12):
            return first > 12
        if match["mark"] == ".":
            dots = True
    return dots


def needs_order(text: str) -> bool:
    match = _YEAR_LAST.fullmatch(text)
    return match is not None and int(match["a"]) != int(match["b"])


def parse_dates(texts: Sequence[str], day_first: bool | None) -> np.ndarray:
    """As datetime64[s], NaT for what is no date. A time with no zone is taken as UTC."""
    dates = np.full(len(texts), "NaT", "datetime64[s]")
    ordered = np.array([_with_year_first(text, day_first) for text in texts], object)
    for layout in ("ISO8601", "mixed"):  # The second is general, but slow.
        todo = np.isnat(dates) & (ordered != "")
        if todo.any():
            with warnings.catch_warnings(action="ignore"):  # An unknown zone warns, and gives NaT.
                parsed = pd.to_datetime(ordered[todo], format=layout, utc=True, errors="coerce")
            dates[todo] = parsed.tz_localize(None).to_numpy()
    return dates


def iso(dates: np.ndarray) -> list[str]:
    return ["" if text == "NaT" else text.removesuffix("T00:00:00") for text in np.datetime_as_string(dates).tolist()]


def _with_year_first(text: str, day_first: bool | None) -> str:
    match = _YEAR_LAST.fullmatch(text)
    if match is None:
        # These two pass for numbers, so they are dates only in a column that is known to hold dates.
        if _SERIAL.fullmatch(text):
            return str(_SPREADSHEET_EPOCH + np.timedelta64(round(float(text) * 86_400), "s"))
        if _COMPACT.fullmatch(text):
            return _with_year_first(f"{text[:4]}-{text[4:6]}-{text[6:]}", None)
        return text if looks_like_date(text) else ""
    day, month = (match["a"], match["b"]) if day_first else (match["b"], match["a"])
    if int(month) > 12 or (day_first is None and needs_order(text)):
        return ""
    year = match["year"]
    century = "" if len(year) == 4 else "20" if int(year) < 69 else "19"
    return f"{century}{year}-{month:0>2}-{day:0>2}{match['time'] or ''}"
