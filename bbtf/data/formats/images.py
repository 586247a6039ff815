"""Folders of JPEG, PNG and WebP files. Rows hold the files' paths, and the model's graph decodes their bytes."""

import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from bbtf.data import limits
from bbtf.data.formats.files import reading
from bbtf.data.names import listed
from bbtf.data.rows import Rows
from bbtf.data.schema import IMAGE
from bbtf.errors import InputError

log = logging.getLogger(__name__)

SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp"}
FORMATS = ["JPEG", "PNG", "WEBP"]
CHUNK_FILES, CHUNK_BYTES = 128, 32 * 2**20
"""Of the files that go to a model at once, at most."""


@dataclass(frozen=True)
class Images:
    """Image files that have not been read yet.

    Args:
        name: Stands for them in messages.
        paths: The files.
        ids: For each, its path within the folder.
        labels: For each, its class, or "" if it has none.
    """

    name: str
    paths: Sequence[Path]
    ids: Sequence[str]
    labels: Sequence[str]

    def rows(self, start: int = 0, stop: int | None = None) -> Rows:
        """Refuses a file that can't be decoded, by its name."""
        paths = np.array(self.paths[start:stop], object)
        with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as threads:
            for at in range(0, len(paths), CHUNK_FILES):
                list(threads.map(_check, paths[at : at + CHUNK_FILES]))
        codes, distinct = pd.factorize(paths)
        column = pd.Categorical.from_codes(codes, pd.Index(distinct, dtype=object))
        ids = np.array(self.ids[start:stop], object)
        return Rows(np.empty((len(paths), 0), np.float32), {IMAGE.input: column}, ids)

    def chunks(self) -> Iterator[Rows]:
        start, size = 0, 0
        for stop, path in enumerate(self.paths, start=1):
            with reading(path):
                size += path.stat().st_size
            if size >= CHUNK_BYTES or stop - start == CHUNK_FILES or stop == len(self.paths):
                yield self.rows(start, stop)
                start, size = stop, 0


def is_image(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in SUFFIXES


def names_images(source: object) -> bool:
    """Whether it is a list, an array or a series of image files' paths."""
    listing = isinstance(source, list | tuple | np.ndarray | pd.Series) and getattr(source, "ndim", 1) == 1
    return listing and len(source) > 0 and all(map(is_image, source))  # type: ignore[arg-type, call-overload]


def open_files(name: str, paths: Sequence[str | os.PathLike[str]], labels: Sequence[str] | None = None) -> Images:
    """These files in this order. Each one's id is its path as given."""
    ids = [printable(os.fspath(path)) for path in paths]
    return Images(name, [Path(path).absolute() for path in paths], ids, labels or [""] * len(paths))


def open_folder(folder: Path) -> Images:
    """Every image at any depth, sorted by its path. Its class is the subfolder of `folder` that it is under."""
    with reading(folder):
        files = sorted(path.relative_to(folder).as_posix() for path in _walk(folder, ()))
    names, others = [name for name in files if is_image(name)], [name for name in files if not is_image(name)]
    if not names:
        found = f" It has {listed(list(map(printable, others)))}: name the files to read." if others else ""
        raise InputError(f"{folder} is a folder with no JPEG, PNG or WebP images.{found}")
    if others:
        skipped = listed(list(map(printable, others)))
        log.warning("%s: skipped %s file(s) that are not JPEG, PNG or WebP: %s", folder, f"{len(others):,}", skipped)
    ids = [printable(name) for name in names]
    labels = [name.split("/")[0] if "/" in name else "" for name in ids]
    return Images(str(folder), [folder.absolute() / name for name in names], ids, labels)


def printable(name: str) -> str:
    """A file's name needn't be valid UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Leaves out what is hidden or is the system's own. Follows links, unless one leads back up."""
    above = (*above, folder.resolve())
    for path in folder.iterdir():
        if path.name.startswith(".") or path.name.lower() in ("__macosx", "thumbs.db", "desktop.ini"):
            continue
        if not path.is_dir():
            yield path
        elif path.resolve() not in above:
            yield from _walk(path, above)


def _check(path: Path) -> None:
    """Applies the limits that the graph has too, which can't name the file."""
    with reading(path, SyntaxError):
        limits.check(str(path), "bytes", path.stat().st_size, limits.IMAGE_BYTES)
        if not path.is_file():
            raise InputError(f"{path} is not a file.")
        try:
            image = Image.open(path, formats=FORMATS)
        except Image.DecompressionBombError:
            raise InputError(f"{path} has more pixels than the limit of {limits.IMAGE_PIXELS:,}.") from None
        except Image.UnidentifiedImageError:
            raise InputError(f"{path} is damaged, or is no JPEG, PNG or WebP image. Mend or remove it.") from None
        with image:
            limits.check(str(path), "pixels", image.width * image.height, limits.IMAGE_PIXELS)
            limits.check(str(path), "pixels along a side", max(image.size), limits.IMAGE_SIDE)
            if image.format == "WEBP" and getattr(image, "is_animated", False):
                raise InputError(f"{path} is animated. Save one of its frames.")
            if image.format == "PNG":  # Loading doesn't compare the checksums, and TensorFlow's decoder does.
                with Image.open(path) as copy:
                    copy.verify()
            image.draft(None, (1, 1))  # A JPEG shows its damage at an eighth of its size too.
            image.load()
