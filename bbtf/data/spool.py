"""Numbers that may not fit in memory. Past a size they go to a nameless temporary file, which is then mapped.

The file's space is freed with the last array that views it, or when the process ends in any way. It is filled with
plain writes, because a full disk would kill a process that wrote through the mapping.
"""

import itertools
import tempfile
from collections.abc import Iterable

import numpy as np

from bbtf.errors import InputError

MEMORY_BYTES = 2**30


def stack(blocks: Iterable[np.ndarray], bytes_held: int = 0) -> np.ndarray:
    """Like np.concatenate, a block at a time, in the first block's dtype. Over MEMORY_BYTES, it is a read-only map.

    Args:
        blocks: One or more arrays of numbers, with rows of one shape.
        bytes_held: What the caller already holds, which counts toward MEMORY_BYTES.
    """
    rest, count = iter(blocks), 0
    first = next(rest, None)
    if first is None or first.dtype.hasobject:
        raise ValueError("stack takes one or more blocks of numbers")

    def as_bytes(block: np.ndarray) -> memoryview:
        nonlocal count
        if block.shape[1:] != first.shape[1:]:
            raise ValueError(f"a block has rows of shape {block.shape[1:]}, but the first has {first.shape[1:]}")
        count += len(block)
        return np.ascontiguousarray(block, first.dtype).reshape(-1).view(np.uint8).data

    pieces, held = map(as_bytes, itertools.chain([first], rest)), bytearray()
    for piece in pieces:
        held += piece
        if held and bytes_held + len(held) > MEMORY_BYTES:
            return _mapped(held, pieces).view(first.dtype).reshape(count, *first.shape[1:])
    return np.ndarray((count, *first.shape[1:]), first.dtype, held)


def _mapped(held: bytearray, pieces: Iterable[memoryview]) -> np.memmap:
    try:
        with tempfile.TemporaryFile() as file:
            file.write(held)
            held.clear()
            file.writelines(pieces)
            file.flush()
            return np.memmap(file, np.uint8, "r")
    except OSError as error:
        raise InputError(
            f"The rows are too many for memory, and can't be kept in {tempfile.gettempdir()}: {error.strerror}. "
            "Set TMPDIR to a folder on a disk with room for 8 bytes a value."
        ) from error
