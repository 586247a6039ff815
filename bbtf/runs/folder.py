"""A run folder appears whole or not at all. No TensorFlow here, so that these checks come first."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from bbtf import FORMAT_VERSION
from bbtf.errors import InputError
from bbtf.scratch import locked

CONTENTS = {"config.json", "model.keras", "saved_model", "report.json", "report.html"}
_MARK, _NEW, _OLD, _CHECKPOINTS = ".bbtf", "new", "old", "checkpoints"


def read_config(run: Path) -> dict[str, Any]:
    try:
        config = json.loads((run / "config.json").read_bytes())
        version, _, _ = int(config["format_version"]), config["recipe"], config["schema"]
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{run} is not a run folder: it has no config.json written by bbtf") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{run} has format version {version}; upgrade bbtf, which reads up to {FORMAT_VERSION}")
    return dict(config)


def read_report(run: Path) -> dict[str, Any]:
    return dict(json.loads((run / "report.json").read_bytes()))


def check_target(run: Path, overwrite: bool) -> None:
    if not run.exists() or (run.is_dir() and not any(run.iterdir())):
        return
    try:
        read_config(run)
        if not any((run / name).exists() for name in ("model.keras", "saved_model")):
            raise InputError(f"{run} is not a run folder: it has no model")
    except InputError as error:
        raise InputError(f"{error}. It won't be replaced: choose another place") from None
    if not overwrite:
        raise InputError(f"{run} already holds a run: choose another place, or replace it with --overwrite")


@contextmanager
def staged(run: Path, overwrite: bool) -> Iterator[Path]:
    """Gives an empty folder under RUN.partial, and moves it to `run` if the block ends well.

    Files that the user put in a replaced run are carried over. If the block fails, only its checkpoints stay.
    """
    target = run.resolve()
    if target in (Path.cwd(), *Path.cwd().parents):
        raise InputError(f"{run} holds the current folder: name a folder inside it, such as ./run")
    check_target(run, overwrite)
    with _partial(target) as partial:
        check_target(run, overwrite)  # a killed replacement may just have been undone
        (partial / _NEW).mkdir()
        yield partial / _NEW
        check_target(run, overwrite)
        flush(partial / _NEW)
        if target.exists():
            target.rename(partial / _OLD)
        (partial / _NEW).rename(target)
        shutil.rmtree(partial / _CHECKPOINTS, ignore_errors=True)


def checkpoints_beside(staging: Path) -> Path:
    """Given the folder from `staged`."""
    return staging.with_name(_CHECKPOINTS)


def tidy(run: Path) -> None:
    """Removes what a command left if it was killed just after its run appeared."""
    with _partial(run.resolve()) as partial:
        shutil.rmtree(partial / _CHECKPOINTS, ignore_errors=True)


@contextmanager
def _partial(target: Path) -> Iterator[Path]:
    """RUN.partial, for this command alone."""
    partial = target.with_name(f"{target.name}.partial")
    if partial.exists() and any(partial.iterdir()) and not (partial / _MARK).exists():
        raise InputError(f"{partial} is in the way, and bbtf didn't make it")
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(target.with_name(f".{target.name}.lock"), wait=False))
        except filelock.Timeout:
            raise InputError(f"another command is writing {target}") from None
        partial.mkdir(exist_ok=True)
        (partial / _MARK).touch()
        try:
            _finish_or_undo(partial, target)
            yield partial
        finally:
            _finish_or_undo(partial, target)
            if not any((partial / _CHECKPOINTS).glob("*.npz")):
                shutil.rmtree(partial / _CHECKPOINTS, ignore_errors=True)
                (partial / _MARK).unlink()
                with suppress(OSError):  # The user may have put files there.
                    partial.rmdir()


def _finish_or_undo(partial: Path, target: Path) -> None:
    """Completes or reverts the replacement of a run, wherever it stopped."""
    old = partial / _OLD
    if old.exists() and not target.exists():
        old.rename(target)
    for path in old.iterdir() if old.exists() else ():
        if path.name not in CONTENTS:
            path.rename(target / path.name)
    for name in (_OLD, _NEW):
        if (partial / name).exists():
            shutil.rmtree(partial / name)


def flush(folder: Path) -> None:
    """Call it before a rename. Otherwise a full disk or a power cut could keep the rename and lose the contents."""
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("r+b") as file:
                os.fsync(file.fileno())
