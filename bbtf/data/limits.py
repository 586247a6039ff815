"""How large input may be. Each limit is far above real use, and docs/data.md lists them."""

from bbtf.errors import InputError

COLUMNS = 100_000
CATEGORIES = 1_000_000
CLASSES = 1_000
CELL_LENGTH = 1_000_000
ROW_BYTES = 16 * 2**20
UNPACKED_BYTES = 64 * 2**30
UNPACKED_WORKBOOK_BYTES = 2 * 2**30
WORKBOOK_CELLS = 50_000_000
IMAGE_BYTES = 64 * 2**20
IMAGE_PIXELS = 2**26
IMAGE_SIDE = 30_000
PACKING_RATIO = 100
PACKING_RATIO_FROM_BYTES = 32 * 2**20


def check(where: str, what: str, count: int, limit: int) -> None:
    if count > limit:
        raise InputError(f"{where}: {count:,} {what}, and the limit is {limit:,}.")


def check_unpacked(name: str, packed: int, unpacked: int) -> None:
    """Refuses a decompression bomb. The sizes are those of the file, or of any stretch of it."""
    check(name, "bytes or more when unpacked", unpacked, UNPACKED_BYTES)
    if unpacked > max(PACKING_RATIO_FROM_BYTES, PACKING_RATIO * packed):
        raise InputError(
            f"{name} unpacks to over {PACKING_RATIO} times its size. If that is right, save it as plain CSV or .npy."
        )
