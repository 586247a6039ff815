"""Infers what one column holds, from all the training tables together."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bbtf.data import limits
from bbtf.data.cells import dates
from bbtf.data.cells.numbers import BOOLEANS, are_booleans, parse_number, parse_numbers
from bbtf.data.cells.spelling import commonest_spellings, tidy
from bbtf.data.cells.text import is_missing
from bbtf.data.names import is_counter_name, is_id_name
from bbtf.data.parts import Part

STORED_SPELLINGS = 100
_SAMPLE = 1_000
_FEWEST_IDS = 10
# Scripts with no spaces between words, in which about two characters make one.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{1,2}|[^\s\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]+")


@dataclass(frozen=True)
class Finding:
    kind: str
    """A `Kind`; or "id" or "empty"."""
    spellings: tuple[str, ...] = ()
    day_first: bool | None = None
    note: str = ""


def infer(name: str, parts: Sequence[Part], kind: str | None = None) -> Finding:
    """If the user gave the `kind`, this finds only its details, such as the order of day and month."""
    if kind == "text":
        return Finding(kind)
    if not parts[0].is_text(name):
        return Finding(kind or _numeric_kind([part.numbers(name) for part in parts]))
    counts: Counter[str] = Counter()
    unique = True
    for part in parts:
        texts, codes = part.texts(name)
        own = {text: count for text, count in zip(texts, np.bincount(codes).tolist(), strict=True) if text}
        unique &= len(own) >= 0.99 * sum(own.values())
        counts.update(own)
    values = {text: count for text, count in counts.items() if not is_missing(text)}
    note = "" if kind in (None, "category") else _describe_unread(values, kind)
    if kind is None:
        kind = _kind_of_texts(name, values, unique)
        numbers = (parse_numbers(part.column(name), part.decimal)[0] for part in parts)
        if kind == "number" and unique and _are_row_numbers(list(numbers)):
            kind = "id"
    if kind == "category":
        return _category(f"{parts[0].table.name}, column {name!r}", counts)
    return Finding(kind, day_first=dates.shows_day_first(values) if kind == "date" else None, note=note)


def _describe_unread(values: dict[str, int], kind: str | None) -> str:
    if kind == "date":
        unread = np.isnat(dates.parse_dates(list(values), True)) & np.isnat(dates.parse_dates(list(values), False))
    else:
        words = BOOLEANS if kind == "boolean" else {}
        unread = np.array([parse_number(text) is None and text.lower() not in words for text in values])
    lost = list(itertools.compress(values, unread))
    return f"{sum(values[text] for text in lost):,} cell(s) such as {lost[0][:40]!r} count as missing" if lost else ""


def _numeric_kind(columns: Sequence[np.ndarray]) -> str:
    # A look at the first rows spares nearly every column of a wide table a full pass.
    head = columns[0][:64]
    if np.isnan(head).all() and all(np.isnan(column).all() for column in columns):
        return "empty"
    like_ids = (head == np.floor(head)).all() and (head[0] >= 2**24 or len(np.unique(head)) == len(head))
    return "id" if like_ids and _are_row_numbers(columns) else "number"


def _are_row_numbers(columns: Sequence[np.ndarray]) -> bool:
    """Whether these are whole numbers that count rows, or that are too densely packed to all differ by chance."""
    joined = np.concatenate(columns)
    longest = max(map(len, columns))
    if longest < _FEWEST_IDS or not (np.isfinite(joined) & (joined == np.floor(joined))).all():
        return False
    if all(map(_count_up, columns)):
        return True
    if any(len(np.unique(column)) < len(column) for column in columns):
        return False
    if any(len(column) >= _FEWEST_IDS and _count_up(column) for column in columns):
        return True  # The other tables may be rows picked from a counted one, as `suggest` picks them.
    expected_repeats = longest**2 / (2 * (float(joined.max()) - float(joined.min()) + 1))
    return expected_repeats >= 10 or _count_up(np.sort(joined))


def _count_up(column: np.ndarray) -> bool:
    """Whether each is one more than the last, as far as float32 shows."""
    error = np.abs(column - (float(column[0]) + np.arange(len(column))))
    return bool((error <= np.spacing(abs(column[-1]))).all() and (len(column) == 1 or column[-1] > column[0]))


def _kind_of_texts(name: str, values: dict[str, int], unique: bool) -> str:
    if not values:
        return "empty"
    if are_booleans(values):
        return "boolean"
    texts = list(values)
    sample = {text: values[text] for text in texts[:: max(1, len(texts) // _SAMPLE)]}
    if _mostly(sample, [dates.looks_like_date(text) for text in sample]):
        return "date"
    numbers = [parse_number(text) for text in sample]
    if _mostly(sample, [number is not None for number in numbers]):
        # An id that repeats names a thing, such as a user. One with fractions is a measurement: an inner diameter.
        whole = all(number is None or number.is_integer() for number in numbers)
        if whole and (is_id_name(name) or (is_counter_name(name) and unique)):
            return "id" if unique else "category"
        return "number"
    if is_id_name(name) and unique:
        return "id"
    words = np.mean([len(_WORD.findall(text[:1000])) for text in sample])
    if words >= 6 or (words >= 2.5 and len(values) > sum(values.values()) / 2):
        return "text"
    return "id" if unique and len(values) >= _FEWEST_IDS and len(values) > sum(values.values()) / 3 else "category"


def _mostly(counts: dict[str, int], fitting: list[bool]) -> bool:
    """Whether the values that don't fit are strays, to be refused, rather than categories such as 5+ beside 1 to 4."""
    strays = [count for count, fits in zip(counts.values(), fitting, strict=True) if not fits]
    total = sum(counts.values())
    if 2 * sum(strays) >= total:
        return False
    return sum(strays) <= max(1, total // 50) or sum(fitting) >= max(20, 10 * len(strays))


def _category(where: str, counts: Counter[str]) -> Finding:
    limits.check(where, "categories", len(counts), limits.CATEGORIES)
    if len(counts) > STORED_SPELLINGS:
        return Finding("category")
    spellings = sorted(map(tidy, commonest_spellings(counts)))
    merged = sorted(set(map(tidy, counts)).difference(spellings))
    note = f"{len(merged)} spelling(s) such as {merged[0]!r} join a commoner one" if merged else ""
    return Finding("category", tuple(spellings), note=note)
