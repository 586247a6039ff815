"""When two spellings are one class or one category."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from bbtf.data.cells.numbers import parse_number
from bbtf.data.names import name_key

_POINT_ZERO = re.compile(r"(-?\d+)(\.0+|,00?)")
_EXPONENT = re.compile(r"-?\d\.\d+e[+-]\d\d", re.IGNORECASE)


def tidy(text: str) -> str:
    """One Unicode form, ordinary spaces, and 1 for 1.0."""
    if whole := _POINT_ZERO.fullmatch(text):
        return whole[1]
    if _EXPONENT.fullmatch(text) and float(text).is_integer():
        return str(int(float(text)))
    return tidy_text(text)


def tidy_text(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def spelling_key(text: str) -> str:
    """Equal for spellings of one value. Short codes keep their case, as Aa and AA differ; so do 1.1 and 1.10."""
    text = tidy(unicodedata.normalize("NFKC", text) if len(text) < 40 else text)
    folded = name_key(text.removesuffix("."))
    return folded if len(text) > 2 or folded == "no" else text


def commonest_spellings(counts: Mapping[str, int], *, fold: bool = True) -> list[str]:
    """One spelling for each value."""
    chosen: dict[str, str] = {}
    for text, _ in Counter(counts).most_common():
        chosen.setdefault(spelling_key(text) if fold else tidy(text), text)
    return list(chosen.values())


def respell(texts: Iterable[str], known: Sequence[str]) -> list[str]:
    """Each text as the one known spelling that it stands for, or unchanged if there is none."""
    result = list(texts)
    todo = set(result) - {"", *known}
    found: dict[str, str] = {}
    for key in (tidy, spelling_key, _loose_key):
        if not todo or not known:
            break
        keys = [key(text) for text in known]
        counts = Counter(keys)
        meanings = {name: text for name, text in zip(keys, known, strict=True) if counts[name] == 1}
        found |= {text: meanings[name] for text in todo if (name := key(text)) in meanings}
        todo -= found.keys()
    return [found.get(text, text) for text in result]


def _loose_key(text: str) -> str:
    """A spreadsheet turns 007 into 7, and 1.10 into 1.1."""
    number = parse_number(text) if len(text) < 16 else None
    return name_key(text) if number is None or number != number else repr(number)
