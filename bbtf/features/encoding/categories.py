"""Chooses the category values that get a column, and ranks the others."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd
import tensorflow as tf

from bbtf.data import StringColumn
from bbtf.features.encoding.sample import Part, Sample, with_end
from bbtf.layers.inputs.categories import Categories, keys, spellings

FEW_VALUES = 100
"""In a column with no more values than this, each may get a slot, however rare."""
SLOT_COUNT = 5
MANY_GROUPS = 100


def fit(sample: Sample, columns: Sequence[StringColumn], slots: int) -> Part:
    """The commonest values get the slots. A column with a value that got none also gives its values' ranks."""
    groups = None if sample.groups is None else pd.factorize(sample.groups)[0]
    if groups is not None and groups.max() < MANY_GROUPS:
        groups = None
    table = pd.concat(
        [_values(sample.inputs[column.input], column, groups).assign(column=at) for at, column in enumerate(columns)],
        ignore_index=True,
    )
    slotted = table.index.isin(table["count"][table["eligible"]].nlargest(slots).index)
    table["slot"] = np.where(slotted, np.cumsum(slotted) - 1, -1)
    ranked = table["column"][~slotted].unique()
    names = [f"{columns[at].name}={value[:80]}" for at, value in table.loc[slotted, ["column", "value"]].to_numpy()]
    vocabulary, rows = _vocabulary(table[slotted | (table["count"] > 1)])
    layer = Categories([column.input for column in columns], len(vocabulary) + 1, len(names), ranked)
    slot, commonness = (table[name].to_numpy()[rows] for name in ("slot", "commonness"))
    layer.holding(0, with_end(vocabulary), np.append(slot, -1), np.append(commonness, 0))
    return Part(layer, names + [f"{columns[at].name}:commonness" for at in ranked])


def _values(cells: np.ndarray, column: StringColumn, groups: np.ndarray | None) -> pd.DataFrame:
    """A column's values, commonest first. Missing is one of them."""
    codes, values = pd.factorize(cells)
    few = len(values) <= FEW_VALUES + 1
    if groups is not None and not few:  # A value that fills only one group is still rare.
        codes = np.unique(groups * len(values) + codes) % len(values)
    counts = dict.fromkeys(column.spellings, 0) | dict(zip(values, np.bincount(codes).tolist(), strict=True))
    ordered = sorted(counts, key=lambda value: (-counts[value], value))
    count = np.array([counts[value] for value in ordered])
    # By rank and not by count, so that a tree can tell any two values apart. One seen once is like one never seen.
    commonness = np.maximum(np.log((np.sum(count > 1) + 1) / np.arange(1, len(count) + 1)), 0)
    eligible = few | (count >= SLOT_COUNT)
    return pd.DataFrame(
        {"value": np.array(ordered, object), "count": count, "commonness": commonness, "eligible": eligible}
    )


def _vocabulary(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Sorted keys, and the row of the table that each stands for. A key that would stand for two is left out."""
    forms = [
        (form, column, row, form == value)
        for row, value, column in table[["value", "column"]].itertuples()
        for form in _forms(value)
    ]
    texts, column, row, original = (np.array([form[k] for form in forms], kind) for k, kind in enumerate("Oqq?"))
    exact, loose = (prints.numpy() for prints in spellings(tf.constant(texts, tf.string)))
    pairs = np.r_[np.c_[keys(exact, column, False), row][original], np.c_[keys(loose, column, True), row]]
    pairs = np.unique(pairs, axis=0)
    found, first, meanings = np.unique(pairs[:, 0], return_index=True, return_counts=True)
    return found[meanings == 1], pairs[first[meanings == 1], 1]


def _forms(value: str) -> set[str]:
    """Spellings that the reader takes for the same value, and that `spellings` doesn't."""
    forms = {unicodedata.normalize(form, text) for form in ("NFC", "NFKC") for text in (value, value.upper())}
    bare = value.removesuffix(".")
    return {value, *forms, *([bare, f"{bare}."] if len(bare) > 2 else [])}
