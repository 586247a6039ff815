"""Opening files, packed or not, and saying what went wrong."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from bbtf.data import limits
from bbtf.errors import InputError

_DAMAGE = (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
_UNPACKERS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda file: pa.CompressedInputStream(file, "zstd"),
}


@contextmanager
def reading(name: str | Path, *others: type[Exception]) -> Iterator[None]:
    """Turns a library's complaint about a file into an InputError."""
    complaints = _DAMAGE + others
    try:
        yield
    except InputError:
        raise
    except complaints as error:
        reason = getattr(error, "strerror", None) or f"it is damaged, cut off or of another format ({error})"
        raise InputError(f"{name} can't be read: {reason}.") from error


@contextmanager
def unpacked(path: Path) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The file's content, and the file itself, whose position shows the progress."""
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        suffix = path.suffix.lower()
        if suffix == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(file))
            content = archive.open(_only_member(path, archive.namelist()))
        elif suffix == ".tgz" or ".tar" in map(str.lower, path.suffixes[-2:]):
            tar = stack.enter_context(tarfile.open(fileobj=file))
            members = {}
            for member in tar:
                limits.check_unpacked(str(path), path.stat().st_size, member.offset_data + member.size)
                if member.isfile():
                    members[member.name] = member
            content = tar.extractfile(members[_only_member(path, list(members))]) or file
        else:
            content = _UNPACKERS[suffix](file) if suffix in _UNPACKERS else file
        yield stack.enter_context(content), file


def unpacked_size(path: Path) -> int:
    """Of a zip archive, which .npz and .xlsx files are. One that is past the limits is refused."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    limits.check_unpacked(str(path), path.stat().st_size, size)
    return size


def _only_member(path: Path, names: list[str]) -> str:
    files = [name for name in names if not name.endswith("/") and not Path(name).name.startswith(".")]
    if len(files) != 1:
        raise InputError(f"{path} holds {len(files)} files. Unpack it, and name the ones to read.")
    return files[0]
