"""Splits labeled rows into folds."""

import numpy as np

Fold = tuple[np.ndarray, np.ndarray]
"""The rows to fit on, and the rows held out."""


def make_folds(
    y: np.ndarray, count: int, seed: int, groups: np.ndarray | None = None, times: np.ndarray | None = None
) -> list[Fold]:
    """Shuffled and stratified folds that keep each group whole; fewer than `count` if the rows or groups run out.

    With `times`, each fold is a stretch of time and is fitted on the rows before it, so the first stretch is never
    held out. Rows of one time stay together, and a group counts at the time of its last row.
    """
    group = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
    if times is not None:
        ends = np.full(group.max() + 1, -np.inf)
        np.maximum.at(ends, group, times)
        part = np.searchsorted(np.sort(ends[group]), ends[group]) * (count + 1) // len(y)
        part = part if part.any() else (ends[group] == ends.max()) * 1
        return [(np.flatnonzero(part < k), np.flatnonzero(part == k)) for k in np.unique(part)[1:]]
    # A group stands for its rarest class. Dealing the groups out class by class spreads each class evenly.
    rarity = np.argsort(np.argsort(np.bincount(y), kind="stable"))
    stratum = np.full(group.max() + 1, len(rarity))
    np.minimum.at(stratum, group, rarity[y])
    order = np.lexsort((np.random.default_rng(seed).random(len(stratum)), stratum))
    part = (np.argsort(order) % count)[group]
    return [(np.flatnonzero(part != k), np.flatnonzero(part == k)) for k in np.unique(part) if len(stratum) > 1]


def spread_evenly(y: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Up to `count` rows with the classes' shares, and one of each if there is room. Smaller samples lie in larger."""
    order = np.lexsort((np.random.default_rng(seed).random(len(y)), y))
    place = (np.arange(len(y)) - np.searchsorted(y[order], y[order])) / np.bincount(y)[y[order]]
    return np.sort(order[np.argsort(place, kind="stable")[:count]])
