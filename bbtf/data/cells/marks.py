"""Whether the mark in 1.234 or 1,234 stands for decimals or for thousands. Other numbers have only one reading."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from bbtf.data.cells.numbers import EITHER_DECIMAL, parse_number
from bbtf.errors import InputError

_USUAL_DECIMAL = {",": ".", ";": ","}
_SHAPE = str.maketrans("23456789", "11111111")


@dataclass(frozen=True)
class NumberStyle:
    """How a table writes its numbers."""

    decimal: str = "."
    grouped: bool = False
    """Whether the other mark was seen to group thousands."""
    separator: str = ""
    """Between the cells of a CSV."""

    def decimal_in(self, separator: str) -> str:
        """For another table. A CSV with another separator is from another locale, and may use that one's mark too."""
        foreign = separator != self.separator and _USUAL_DECIMAL.get(separator, self.decimal) != self.decimal
        return EITHER_DECIMAL if foreign and not self.grouped else self.decimal


class Marks:
    """What some cells of the table `name` show about its style."""

    def __init__(self, name: str, cells: Iterable[str], separator: str) -> None:
        self._name, self._separator = name, separator
        self._ambiguous: dict[str, str] = {}
        decimals, grouped = set(), False
        for cell in {cell.translate(_SHAPE): cell for cell in cells}.values():
            marks, value = re.findall("[.,]", cell), parse_number(cell)
            if not marks or value is None or value != value:
                continue
            if value != parse_number(cell, ","):
                self._ambiguous[marks[0]] = cell
            else:  # A mark that occurs twice groups thousands, so the other one is for decimals.
                decimals.add(marks[-1] if marks.count(marks[-1]) == 1 else EITHER_DECIMAL.replace(marks[-1], ""))
                grouped |= len(marks) > 1
        decimal = decimals.copy().pop() if len(decimals) == 1 else "." if separator == "," else EITHER_DECIMAL
        grouped |= any(mark not in decimal for mark in self._ambiguous)
        self.shown = NumberStyle(decimal, grouped, separator) if decimals else None

    def style(self, default: NumberStyle | None = None) -> NumberStyle:
        """The style that the cells show, or else the default, or else the one that goes with the separator."""
        style = self.shown or default
        if style is None and self._separator not in (",", ";", "") and "," in self._ambiguous:
            raise self._refusal(",")
        if self.shown and self.shown.decimal == self._separator and "." in self._ambiguous:
            raise self._refusal(".")
        return style or NumberStyle(EITHER_DECIMAL if self._separator == ";" else ".", False, self._separator)

    def decimal(self, trained: NumberStyle) -> str:
        """As training settled it. The cells can't change that, but they are refused if they contradict it."""
        decimal = trained.decimal_in(self._separator)
        for mark in self._ambiguous:
            if self.shown and (mark in self.shown.decimal) != (mark in decimal):
                raise self._refusal(mark, ", as the training file wrote numbers another way")
        return decimal

    def _refusal(self, mark: str, reason: str = "") -> InputError:
        return InputError(
            f"{self._name}: the mark in {self._ambiguous[mark]!r} may stand for decimals or thousands{reason}. "
            "Save all files with the same decimal mark, and no thousands separators."
        )
