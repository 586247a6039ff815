"""Numbers and booleans as people write them."""

import math
import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bbtf.data.cells.text import MISSING_WORDS, as_text, distinct, is_missing

EITHER_DECIMAL = ".,"
"""For a file in which the last mark in a number is its decimal mark, whichever that is."""
BOOLEANS = dict.fromkeys(["false", "no", "f", "n"], 0.0) | dict.fromkeys(["true", "yes", "t", "y"], 1.0)

_MISSING = pa.array([case(word) for word in MISSING_WORDS for case in (str.lower, str.upper, str.title)] + ["NaN"])
_PLAIN = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([, '\u2019]\d{3}|,\d\d(?=,))+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([. '\u2019]\d{3})+(,\d*)?"),
}
_CURRENCY = re.compile(r" ?[$€£¥₹] ?")
_LONGEST_NUMBER = 400


def is_numeric(column: pa.Array) -> bool:
    return any(test(column.type) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal))


def parse_number(text: str, decimal: str = ".") -> float | None:
    """NaN for a missing value, and None for a word. `decimal` settles what 1,234 and 1.234 mean."""
    if is_missing(text):
        return math.nan
    if len(text) > _LONGEST_NUMBER:
        return None
    if decimal == EITHER_DECIMAL:
        decimal = max(decimal, key=text.rfind)
    if decimal == "." and _PLAIN.fullmatch(text):
        return float(text)
    text = _CURRENCY.sub("", unicodedata.normalize("NFKC", text).replace("\u2212", "-"), count=1)
    scale = 1.0
    if text.startswith("(") and text.endswith(")"):
        text, scale = text[1:-1], -1.0
    elif text.endswith("-"):
        text, scale = text[:-1], -1.0
    if text.endswith("%"):
        text, scale = text[:-1].rstrip(), scale / 100
    for mark in (decimal, "," if decimal == "." else "."):
        bare = re.sub(rf"[^\d{mark}+-]", "", text) if _GROUPED[mark].fullmatch(text) else text
        if _PLAIN.fullmatch(bare := bare.replace(mark, ".")):
            return scale * float(bare)
    return None


def plain_numbers(column: pa.Array, decimal: str) -> np.ndarray | None:
    """The column as float64, converted by Arrow. None if some cell needs the slower `parse_number`."""
    if (decimal != "," or is_numeric(column) or column.type == pa.bool_()) and (values := _cast(column)) is not None:
        return values
    text = as_text(column)
    text = pc.if_else(pc.is_in(text, _MISSING), None, text)
    if decimal == ",":  # A point may group thousands, so the cast must fail on it.
        text = pc.replace_substring(pc.replace_substring(text, ".", "_"), ",", ".")
    return _cast(text)


def _cast(column: pa.Array) -> np.ndarray | None:
    try:
        column[:256].cast(pa.float64(), safe=False)  # A cast that fails on many cells is slow, so a few go first.
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowException:
        return None


def parse_numbers(column: pa.Array, decimal: str, booleans: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The values as float64, and which cells could not be read. Those are NaN. `booleans` reads yes and no too."""
    if (values := plain_numbers(column, decimal)) is not None:
        return values, np.zeros(len(values), bool)
    texts, codes = distinct(column)
    words = BOOLEANS if booleans else {}
    parsed = [words.get(text.lower(), parse_number(text, decimal)) for text in texts]
    return np.array(parsed, np.float64)[codes], np.array([value is None for value in parsed], bool)[codes]


def to_float32(values: np.ndarray) -> np.ndarray:
    """What overflows becomes infinite, and is refused where its row and column are known."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32, copy=False)


def are_booleans(words: Iterable[str]) -> bool:
    """Single letters count only as a pair: a lone F may be a sex, and a lone N a direction."""
    found = {word.lower() for word in words}
    letters = {word for word in found if len(word) == 1}
    return bool(found) and found <= BOOLEANS.keys() and letters in (set(), {"f", "t"}, {"n", "y"})
