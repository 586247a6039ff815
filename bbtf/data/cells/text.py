"""Cells of any type as text, and the words for a missing value."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NO_VALUE_WORDS = frozenset(
    {"na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "\\n", "?"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
# The added words are missing values among numbers, but plausible classes among labels.
MISSING_WORDS = NO_VALUE_WORDS | {"", "none", "missing", "-", "--", "\u2013", "\u2014", "."}


def is_missing(text: str) -> bool:
    return text.lower() in MISSING_WORDS


def as_text(column: pa.Array) -> pa.Array:
    """Trimmed strings, empty where missing. A whole number has no decimal point."""
    if pa.types.is_boolean(column.type):
        column = pc.if_else(column, "True", "False")
    elif pa.types.is_floating(column.type):
        values = column.to_numpy(zero_copy_only=False)
        whole = (np.abs(values) < np.float64(2**63)) & (values == np.floor(values))
        integers = pa.array(np.where(whole, values, 0).astype(np.int64)).cast(pa.string())
        column = pc.if_else(whole, integers, pa.array(values, from_pandas=True).cast(pa.string()))
    elif pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("s"), safe=False)
    return pc.utf8_trim_whitespace(column.cast(pa.large_string())).fill_null("")


def distinct(column: pa.Array) -> tuple[list[str], np.ndarray]:
    """A column's different texts, and each row's index into them."""
    encoded = as_text(column).dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
