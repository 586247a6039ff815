"""The one error that means "the user can fix this"."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_PYTHON_TERMS = {
    r"--kind LABEL_COLUMN=category": "kinds={'y': 'category'}",
    r"--kind '([^']*)=(\w+)'": r"kinds={'\1': '\2'}",
    r"--kind (\S+)=(\w+)": r"kinds={'\1': '\2'}",
    r"--kind": "kinds",
    r"--unlabeled-value '?([^']*?)'? if": r"unlabeled_value='\1' if",
    r"--date-order day-first or month-first": "date_order='day-first' or 'month-first'",
    r"Check --label\. ": "",
    r"pass --ignore": "drop the column",
    r"--group\b": "groups",
    r"--set\b": "settings",
    r"--(encoding|sheet)\b": r"bbtf.data.File(path, \1=...)",
    r"--(\w+)-(\w+)\b": r"\1_\2",
    r"--(metric|positive|estimate|seed|strategy|unlabeled|model|overwrite|pretrained|recall|precision)\b": r"\1",
}


class InputError(ValueError):
    """Bad data, settings or paths. The command line prints the message alone and exits with status 2."""


class Declined(InputError):
    """A step found that it doesn't suit these rows. Where there are other candidates, the job goes on without it."""


@contextmanager
def python_terms() -> Iterator[None]:
    """Messages name the command's options. Within this block or decorated function, they name Python's arguments."""
    try:
        yield
    except InputError as error:
        for option, argument in _PYTHON_TERMS.items():
            error.args = (re.sub(rf"(?<![\w'-]){option}", argument, str(error)),)
        raise
