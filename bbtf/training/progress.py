"""Progress on standard error, if the `bbtf` logger shows notes."""

import logging
import sys

from tqdm import tqdm

logger = logging.getLogger(__name__)


class Progress(tqdm):
    """A bar on a terminal. In a log file, a plain line at the start and then every 10 seconds."""

    def __init__(self, name: str, total: int, unit: str) -> None:
        self.plain, quiet = not sys.stderr.isatty(), not logger.isEnabledFor(logging.INFO)
        style = {"mininterval": 10, "bar_format": "{desc}: {n_fmt} of {total_fmt}{postfix}"} if self.plain else {}
        super().__init__(total=total, desc=name, unit=unit, leave=False, disable=quiet, **style)

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        if self.plain and msg is None:
            logger.info("%s", self)
        return not self.plain and super().display(msg, pos)
