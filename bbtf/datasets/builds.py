"""Finds or prepares a TFDS build, and refuses one that is truncated or stale.

TFDS reuses whatever has the right name and version. So `black_box` records in its metadata `rows`, the size of each
split that it read to the end, and `sources`, the path and digest of each split's file.
"""

import hashlib
import sys
from contextlib import redirect_stdout
from pathlib import Path

import tensorflow as tf
import tensorflow_datasets as tfds

from bbtf.data.formats.files import reading
from bbtf.errors import InputError

# TFDS reports a bad name or config, missing manual files or libraries, and a failed download with all of these.
_FAILURES = (AssertionError, ImportError, KeyError, OSError, RuntimeError, TypeError, ValueError, tf.errors.OpError)


def open_dataset(name: str, data_dir: Path | None = None) -> tfds.core.DatasetBuilder:
    """A builder whose data is ready to read. What isn't built yet is built now, which may download it."""
    try:
        builder = tfds.builder(name, data_dir=data_dir)
        if not builder.is_prepared():
            with redirect_stdout(sys.stderr):
                builder.download_and_prepare()
    except InputError:
        raise
    except tfds.core.DatasetNotFoundError:
        raise InputError(f"There is no dataset {name!r} in TFDS or in {data_dir or 'its data folder'}.") from None
    except (*_FAILURES, tfds.download.DownloadError) as error:
        raise InputError(f"The dataset {name!r} can't be prepared: {str(error).strip()[:600]}") from error
    if builder.name == "black_box" and (fault := truncation(builder.info) or staleness(builder.info)):
        raise InputError(f"The build in {builder.data_dir} is {fault}. Run `tfds build` again, or delete that folder.")
    return builder


def file_digest(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def truncation(info: tfds.core.DatasetInfo) -> str | None:
    whole = dict(info.metadata.items()).get("rows", {})
    for split in ("train", "unlabeled", "test"):
        built = info.splits[split].num_examples if split in info.splits else 0
        if whole.get(split) != built:
            return f"truncated: its split {split!r} stops after {built:,} rows"
    return None


def staleness(info: tfds.core.DatasetInfo, files: dict[str, Path] | None = None) -> str | None:
    """Compares the build with `files`, or else with those that it was made from, where they are still there."""
    for split, source in info.metadata["sources"].items():
        path = (files or {}).get(split, Path(source["path"]))
        if path.is_file() and file_digest(path) != source["sha256"]:
            return f"stale: {path} has changed since"
    return None
