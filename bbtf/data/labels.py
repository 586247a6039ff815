"""Labels to classes, and back."""

import logging
import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bbtf.data import limits
from bbtf.data.cells.numbers import are_booleans, parse_number
from bbtf.data.cells.spelling import commonest_spellings, respell, spelling_key, tidy
from bbtf.data.cells.text import NO_VALUE_WORDS, distinct, is_missing
from bbtf.data.formats.frames import to_arrow
from bbtf.data.names import listed
from bbtf.errors import InputError

log = logging.getLogger(__name__)

UNLABELED = -1
PLACEHOLDERS = frozenset(
    {"unknown", "unk", "unlabeled", "unlabelled", "not labeled", "not labelled", "no label", "unclassified"}
    | {"unassigned", "undefined", "unrated", "unreviewed", "not available", "not set", "missing"}
    | {"tbd", "todo", "to do", "??", "???"}
)
"""Labels that may be a class, or may mean that the row has none."""
MANY_VALUES = 20
"""More whole numbers than this may be a quantity, and not classes."""


def label_texts(y: Any, name: str = "y") -> np.ndarray:
    """Labels of any type as strings, empty where missing."""
    texts, codes = distinct(to_arrow(_as_series(y, name)))
    return np.array(texts, object)[codes]


def find_classes(
    where: str, labels: np.ndarray, unlabeled_value: str | None, exact: bool, fold: bool = True
) -> tuple[str, ...]:
    """`exact` takes the labels as they stand, even if they look continuous. Otherwise `fold` joins Cat and cat."""
    counts = Counter(labels.tolist())
    del counts[""]
    for text in _unlabeled_marks(where, counts, unlabeled_value):
        del counts[text]
    classes = commonest_spellings(counts, fold=fold and not exact)
    if merged := sorted(set(map(tidy, counts)) - set(map(tidy, classes))):
        log.info("%s: the label(s) %s join a commoner spelling.", where, listed(merged))
    if not classes:
        raise InputError(f"{where}: no row has a label.")
    if len(classes) == 1:
        raise InputError(f"{where}: the labeled rows have only one class, {classes[0]!r}. It takes two or more.")
    numbers = {text: number for text in classes if (number := _number(text)) is not None}
    if infinite := [text for text, number in numbers.items() if math.isinf(number)]:
        raise InputError(f"{where}: the label {infinite[0]!r} is infinite.")
    numeric = len(numbers) == len(classes)
    if numeric and not exact:
        _check_not_a_quantity(where, list(numbers.values()), counts)
    limits.check(where, "classes", len(classes), limits.CLASSES)
    return tuple(sorted(classes, key=lambda text: (numbers[text] if numeric else 0, text)))


def class_indices(
    labels: np.ndarray, classes: Sequence[str], unlabeled_value: str | None, indices: dict[str, int] | None = None
) -> np.ndarray:
    """UNLABELED for a row with no label. Labels that are not among the classes get the indices after them.

    The chunks of one file share `indices`, at first empty, so that such a label has one index in all of them.
    """
    codes, texts = pd.factorize(labels)
    indices = {} if indices is None else indices
    indices |= {text: index for index, text in enumerate(classes)}
    result = []
    for text, spelled in zip(texts, respell(texts, classes), strict=True):
        no_value = text.lower() in NO_VALUE_WORDS or _is_placeholder(text)
        no_value &= unlabeled_value != "none" and spelled not in indices
        unlabeled = not text or no_value or _is_mark(text, unlabeled_value)
        result.append(UNLABELED if unlabeled else indices.setdefault(spelled, len(indices)))
    return np.array(result, np.int64)[codes]


def class_values(y: Any, classes: Sequence[str]) -> np.ndarray:
    """The classes as the values that `y` has for them, in `y`'s type."""
    series = _as_series(y, "y")
    texts = label_texts(series).tolist()
    values = series.iloc[[texts.index(name) for name in classes]]
    dtype = getattr(y, "dtype", None)
    if isinstance(dtype, np.dtype):
        return values.to_numpy().astype(dtype)
    plain = np.array(values.tolist())
    return plain.astype(object) if dtype is not None and plain.dtype.kind == "U" else plain


def _as_series(y: Any, name: str) -> pd.Series:
    if isinstance(y, pd.Series):
        return y
    values = np.array(y, object) if isinstance(y, list | tuple) else np.asarray(y)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise InputError(f"{name} should be a 1d array with one value for each row, but has the shape {values.shape}.")
    return pd.Series(values.astype(values.dtype.newbyteorder("="), copy=False))


def _number(text: str) -> float | None:
    number = parse_number(text)
    return None if number is None or math.isnan(number) else number


def _is_placeholder(text: str) -> bool:
    return re.sub(r"[\s_<>()\[\].-]+", " ", text.lower()).strip() in PLACEHOLDERS


def _is_mark(text: str, unlabeled_value: str | None) -> bool:
    return unlabeled_value not in (None, "none") and spelling_key(text) == spelling_key(str(unlabeled_value))


def _unlabeled_marks(where: str, texts: Counter[str], unlabeled_value: str | None) -> list[str]:
    if unlabeled_value == "none":
        return []
    marks = [text for text in texts if _is_mark(text, unlabeled_value)]
    words = [text for text in texts if text.lower() in NO_VALUE_WORDS and text not in marks]
    apart = {*marks, *words}
    rest = {tidy(text): _number(text) for text in texts if text not in apart}
    if None not in rest.values() or are_booleans(rest):
        marks, words = marks + words, []
    # Beside one other class, or other negative ones, -1 is plainly a class.
    negative = [text for text, number in rest.items() if number is not None and number < 0]
    unclear = words + (negative if len(rest) > 2 and re.fullmatch("-(1|99+)", " ".join(negative)) else [])
    # A word such as None or a dash is an ordinary class, unless most rows have it.
    most = [text for text in rest if is_missing(text) and len(rest) > 2 and 2 * texts[text] > texts.total()]
    unclear += [*filter(_is_placeholder, rest), *most]
    if unclear and unlabeled_value is None:
        raise InputError(
            f"{where}: the label {unclear[0]!r} may be a class, or may mark unlabeled rows. "
            f"Pass --unlabeled-value '{unclear[0]}' if it marks them, or --unlabeled-value none if it is a class."
        )
    return marks


def _check_not_a_quantity(where: str, values: list[float], counts: Counter[str]) -> None:
    """Refuses what can hardly be classes. Many whole numbers may be codes, so in doubt it only warns."""
    count, rows, low, high = len(values), counts.total(), min(values), max(values)
    message = (
        f"{where}: the labels look like a continuous quantity, with {count:,} values from {low:g} to {high:g} in "
        f"{rows:,} rows. bbtf classifies: it takes each value for a class, unrelated to its neighbors. "
        "Check --label. Group the values into ranges, or if they are classes, pass --kind LABEL_COLUMN=category."
    )
    if not all(value.is_integer() for value in values):
        if count > max(5, rows / 2) or count > max(50, rows / 10):
            raise InputError(message)
    elif count > max(50, rows / 2) or (count > MANY_VALUES and low not in (0, 1) and count > (high - low) / 2):
        raise InputError(message)
    # Class numbers count from 0 or 1 with no gap, and seldom thin out as the values of a quantity do.
    if count > MANY_VALUES and (high - low >= count or 4 * min(counts.values()) < max(counts.values())):
        log.warning("%s", message)
