"""Cells to text, numbers and booleans."""

import math
import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NO_VALUE_WORDS = frozenset(
    {"na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "\\n", "?"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
# These are missing values among numbers, but plausible classes among labels.
MISSING_WORDS = NO_VALUE_WORDS | {"", "none", "missing", "-", "--", "\u2013", "\u2014", "."}
MISSING_SPELLINGS = sorted({"NaN", " ", *MISSING_WORDS, *map(str.upper, MISSING_WORDS), *map(str.title, MISSING_WORDS)})
EITHER_DECIMAL = ".,"
"""For a file in which the last mark in a number is its decimal mark, whichever that is."""
BOOLEAN_PAIRS = (("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y"))
BOOLEANS = {word: float(value) for pair in BOOLEAN_PAIRS for value, word in enumerate(pair)}

_MISSING_SPELLINGS = pa.array(MISSING_SPELLINGS)
_PLAIN = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([, '\u2019]\d{3}|,\d\d(?=,))+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([. '\u2019]\d{3})+(,\d*)?"),
}
_CURRENCY = re.compile(r" ?[$€£¥₹] ?")
_LONGEST_NUMBER = 400


def is_numeric(column: pa.Array) -> bool:
    return any(test(column.type) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal))


def as_text(column: pa.Array) -> pa.Array:
    """Trimmed strings, empty where missing. A whole number has no decimal point."""
    if pa.types.is_boolean(column.type):
        column = pc.if_else(column, "True", "False")
    elif pa.types.is_floating(column.type):
        values = column.to_numpy(zero_copy_only=False)
        whole = (np.abs(values) < np.float64(2**63)) & (values == np.floor(values))
        integers = pa.array(np.where(whole, values, 0).astype(np.int64)).cast(pa.string())
        column = pc.if_else(whole, integers, pa.array(values, from_pandas=True).cast(pa.string()))
    elif pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("s"), safe=False)
    return pc.utf8_trim_whitespace(column.cast(pa.large_string())).fill_null("")


def distinct(column: pa.Array) -> tuple[list[str], np.ndarray]:
    """A column's different texts, and each row's index into them."""
    encoded = as_text(column).dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def is_missing(text: str) -> bool:
    return text.lower() in MISSING_WORDS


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


def parse_boolean(text: str, decimal: str = ".") -> float | None:
    return BOOLEANS[text.lower()] if text.lower() in BOOLEANS else parse_number(text, decimal)


PARSERS = {"number": parse_number, "boolean": parse_boolean}


def plain_numbers(column: pa.Array, decimal: str) -> np.ndarray | None:
    """The quick way to float64. None if some cell needs `parse_number`."""
    if not (is_numeric(column) or pa.types.is_boolean(column.type)):
        text = as_text(column)
        column = pc.if_else(pc.is_in(text, _MISSING_SPELLINGS), None, text)
        if decimal == ",":
            if pc.any(pc.match_substring(column, ".")).as_py():
                return None
            column = pc.replace_substring(column, ",", ".")
    try:
        column[:64].cast(pa.float64(), safe=False)  # A cast that fails is slow, so fail on a few cells.
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def parse_numbers(column: pa.Array, decimal: str, kind: str = "number") -> tuple[np.ndarray, np.ndarray]:
    """The values as float64, and which cells could not be read. Those are NaN."""
    values = plain_numbers(column, decimal)
    if values is not None:
        return values, np.zeros(len(values), bool)
    texts, codes = distinct(column)
    parsed = [PARSERS[kind](text, decimal) for text in texts]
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
