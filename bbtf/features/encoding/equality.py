"""Finds the pairs of columns that name the same kind of thing, as the asker and the author of an answer do."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from bbtf.data import Schema
from bbtf.data.names import listed
from bbtf.errors import InputError
from bbtf.features.encoding.sample import Part, Sample
from bbtf.layers.inputs.categories import SameCategory
from bbtf.layers.inputs.columns import SameNumber

PAIRS = 16
SEARCHED = 64
"""Columns of each kind among which pairs are sought."""
ROWS = 5000
Pair = tuple[str, str]


def fit(sample: Sample, schema: Schema, pairs: Sequence[Pair] | None) -> list[Part]:
    strings = {column.name: column.input for column in schema.strings}
    numbers = {name: position for position, name in enumerate(schema.number_columns())}
    if pairs is None:
        pairs = _categories({c.name: sample.inputs[c.input][:ROWS] for c in schema.strings if c.kind == "category"})
        if schema.numbers is not None and len(numbers) <= SEARCHED:
            pairs += _numbers({name: sample.features[:ROWS, position] for name, position in numbers.items()})
    for pair in pairs:
        if not (set(pair) <= strings.keys() or set(pair) <= numbers.keys()):
            known = listed([*strings, *numbers], 20)
            raise InputError(f"columns.equal: {listed(pair)} must be two numeric columns or two others, of {known}")
    parts = []
    for make, places in ((SameCategory, strings), (SameNumber, numbers)):
        if own := [pair for pair in pairs if pair[0] in places]:
            layer = make([places[a] for a, _ in own], [places[b] for _, b in own])  # type: ignore[misc]
            parts.append(Part(layer, [f"{a}=={b}" for a, b in own]))
    return parts


def _categories(columns: dict[str, np.ndarray]) -> list[Pair]:
    """Pairs that share a good part of their values, and are equal in some rows. Those that share most come first."""
    values = {name: set(cells) - {""} for name, cells in columns.items()}
    richest = set(sorted(values, key=lambda name: -len(values[name]))[:SEARCHED])
    shared = {}
    for a, b in combinations([name for name in columns if name in richest], 2):
        count = len(values[a] & values[b])
        if count >= max(2, 0.02 * min(len(values[a]), len(values[b]))):
            shared[a, b] = count
    found: list[Pair] = []
    for a, b in sorted(shared, key=lambda pair: -shared[pair]):
        if len(found) < PAIRS and 0 < np.mean((columns[a] == columns[b]) & (columns[a] != "")) < 1:
            found.append((a, b))
    return found


def _numbers(columns: dict[str, np.ndarray]) -> list[Pair]:
    """Pairs of ids: whole numbers of many values, equal far more often than by chance, and unrelated otherwise."""
    chance = {}
    for name, cells in columns.items():
        values, counts = np.unique(cells[np.isfinite(cells)], return_counts=True)
        if len(values) >= 10 and (values == np.floor(values)).all() and counts.max() < 0.2 * counts.sum():
            chance[name] = np.sum((counts / len(cells)) ** 2)
    found = []
    for a, b in combinations(chance, 2):
        equal = columns[a] == columns[b]
        others = np.c_[columns[a], columns[b]][~equal & np.isfinite(columns[a]) & np.isfinite(columns[b])]
        often = equal.sum() >= 5 and equal.mean() > max(0.01, 3 * np.sqrt(chance[a] * chance[b]))
        if often and len(others) >= 10 and np.ptp(others, axis=0).all() and abs(np.corrcoef(others.T)[0, 1]) < 0.3:
            found.append((a, b))
    return found[:PAIRS]
