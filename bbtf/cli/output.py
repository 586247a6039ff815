"""Output files that appear whole or not at all."""

import io
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from bbtf.errors import InputError
from bbtf.scratch import scratch_folder


def destination(path: Path | None, source: Path, encoding: str = "utf-8") -> AbstractContextManager[Any]:
    """The file of `--out`, or standard output. Neither depends on the locale."""
    if path is None and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=encoding, newline="")
    return replacing(path, source, encoding=encoding) if path else nullcontext(sys.stdout)


@contextmanager
def replacing(path: Path, source: Path | None = None, mode: str = "w", encoding: str = "utf-8") -> Iterator[IO[Any]]:
    """Opens a file that takes the place of `path` if the block ends well. It must not be the input, `source`."""
    text: dict[str, Any] = {} if "b" in mode else {"encoding": encoding, "newline": ""}
    if source and path.exists() and source.exists() and path.samefile(source):
        raise InputError(f"--out {path} is the input file")
    if path.exists() and not path.is_file():  # a pipe or a device, such as /dev/stdout
        with path.open(mode, **text) as file:
            yield file
        return
    path = path.resolve()
    with scratch_folder(path.parent, f".{path.name}.bbtf-") as scratch:
        with (scratch / path.name).open(mode, **text) as file:
            yield file
        (scratch / path.name).replace(path)
