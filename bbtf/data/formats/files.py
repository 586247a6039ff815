"""Opening files, compressed or not, and saying what went wrong."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from tqdm import tqdm

from bbtf.data import limits
from bbtf.errors import InputError

_DAMAGE = (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
_DECOMPRESSORS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda file: pa.CompressedInputStream(file, "zstd"),
}
NOT_UTF_8 = "this is not UTF-8 text. Name its encoding with --encoding, such as cp1252 or utf-16."


@dataclass(frozen=True)
class File:
    """A path, with what its name doesn't say. It can stand wherever a path can.

    Args:
        path: The file.
        sheet: Of a workbook. By default, the first that has the label column, or the model's columns.
        encoding: Of a text file, as Python names it. By default, UTF-8.
    """

    path: str | os.PathLike[str]
    sheet: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except LookupError as error:
            raise InputError(f"{self.encoding!r} is no text encoding (--encoding). Try cp1252 or utf-16.") from error

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __str__(self) -> str:
        return os.fspath(self.path)

    @property
    def suffix(self) -> str:
        """In lower case, and before any such as .gz."""
        path = Path(self.path)
        return (Path(path.stem) if path.suffix.lower() in (*_DECOMPRESSORS, ".zip") else path).suffix.lower()


@contextmanager
def reading(name: str | os.PathLike[str], *others: type[Exception]) -> Iterator[None]:
    """Turns a library's complaint about a file into an InputError."""
    complaints = _DAMAGE + others
    try:
        yield
    except InputError:
        raise
    except complaints as error:
        reason = getattr(error, "strerror", None) or f"it is damaged, cut off or of another format ({error})"
        raise InputError(f"{name} can't be read: {reason}.") from error


def read_chunks(file: File, size: int = 2**20) -> Iterator[bytes]:
    """The file's text as UTF-8 with no byte-order mark, which is checked only if the file has another encoding."""
    chunks = _decompressed(Path(file), size)
    if file.encoding:
        chunks = (text.encode() for text in codecs.iterdecode(chunks, file.encoding))
    try:
        yield next(chunks, b"").removeprefix(codecs.BOM_UTF8)
        yield from chunks
    except UnicodeError as error:
        raise InputError(f"{file} is not {file.encoding} text (--encoding): {error}.") from error


def read_text(file: File) -> str:
    try:
        return b"".join(read_chunks(file)).decode()
    except UnicodeDecodeError as error:
        raise InputError(f"{file}: {NOT_UTF_8}") from error


def _decompressed(path: Path, size: int) -> Iterator[bytes]:
    bar = tqdm(desc=f"Reading {path}", total=path.stat().st_size, unit="B", unit_scale=True, delay=1, leave=False)
    with reading(path), bar, path.open("rb") as file, ExitStack() as stack:
        content = stack.enter_context(_content(path, file, stack))
        held: list[bytes] = []
        start = total = 0
        while chunk := content.read(size):
            held.append(chunk)
            packed, unpacked, total = file.tell() - start, sum(map(len, held)), total + len(chunk)
            limits.check_unpacked(str(path), packed, unpacked)
            if content is not file:
                limits.check(str(path), "bytes or more when unpacked", total, limits.UNPACKED_BYTES)
            if unpacked <= limits.PACKING_RATIO * packed:  # A stretch that may be a bomb isn't parsed until it ends.
                bar.update(packed)
                yield from held
                held, start = [], file.tell()
        yield from held


def unpacked_size(path: Path) -> int:
    """Of a zip archive, which .npz and .xlsx files are. One that is past the limits is refused."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    limits.check_unpacked(str(path), path.stat().st_size, size)
    return size


def _content(path: Path, file: IO[bytes], stack: ExitStack) -> IO[bytes]:
    suffix = path.suffix.lower()
    if suffix == ".zip":
        unpacked_size(path)
        archive = stack.enter_context(zipfile.ZipFile(file))
        return archive.open(_only_member(path, archive.namelist()))
    if suffix == ".tgz" or ".tar" in map(str.lower, path.suffixes[-2:]):
        tar = stack.enter_context(tarfile.open(fileobj=file))  # noqa: SIM115
        for member in tar:
            limits.check_unpacked(str(path), path.stat().st_size, member.offset_data + member.size)
        return tar.extractfile(_only_member(path, [member.name for member in tar if member.isfile()])) or file
    return _DECOMPRESSORS[suffix](file) if suffix in _DECOMPRESSORS else file


def _only_member(path: Path, names: list[str]) -> str:
    files = [name for name in names if not name.endswith("/") and not Path(name).name.startswith(".")]
    if len(files) != 1:
        raise InputError(f"{path} holds {len(files)} files. Unpack it, and name the ones to read.")
    return files[0]
