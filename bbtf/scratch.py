"""Locks and temporary folders that a killed process can't leave behind for good."""

import glob
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Holds a lock that ends with its process. Without `wait`, raises `filelock.Timeout` if another has it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(path).acquire(blocking=wait):
        try:
            yield
        finally:
            with suppress(PermissionError):  # Windows can't remove an open file, and filelock removes it there.
                path.unlink()


@contextmanager
def scratch_folder(parent: Path, prefix: str) -> Iterator[Path]:
    """A temporary folder. Users of one prefix take turns, so any other such folder is a leftover, and is removed."""
    with locked(parent / f"{prefix}lock"):
        for leftover in parent.glob(glob.escape(prefix) + "?" * 8):
            shutil.rmtree(leftover, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=prefix, dir=parent) as folder:
            yield Path(folder)
