"""Keeps text from running as a formula in a spreadsheet, and reads such text back."""

import re

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?")


def formula_safe(text: str) -> str:
    """With a leading apostrophe if a spreadsheet would run it. A signed number is no formula, nor is a lone sign."""
    runs = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if runs and text not in ("+", "-") and not _NUMBER.fullmatch(text) else text


def unguarded(text: str) -> str:
    """Without the apostrophe that `formula_safe` adds. Any other apostrophe stays."""
    return text[1:] if text.startswith("'") and formula_safe(text[1:]) == text else text
