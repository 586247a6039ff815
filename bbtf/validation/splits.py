"""Which labeled rows must stay together or in order, and each fold's rows as its steps get them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bbtf.data import Rows, TrainingData
from bbtf.evaluation.folds import Fold
from bbtf.training import Problem, apply
from bbtf.training.loop import CURVE_ROWS
from bbtf.training.problem import enough_pool
from bbtf.validation import dependence

FRESH_ROWS = 1000
STRETCHES = 14
"""Rows in time order aren't independent, so intervals and inner searches take them in this many stretches."""
LARGE = 2**26
"""Labeled cells from which only one fold's rows are held in memory at a time."""


def with_dependence(
    data: TrainingData, encoded: Problem, *, gap: float, repeats: float, leak: float
) -> tuple[TrainingData, dict[str, Any]]:
    """The data with the groups and the time order that its rows show, and what was found, for the verdict.

    `encoded` is the data after `Columns`. The thresholds are those of `dependence`.
    """
    labeled, y, rng, found = data.labeled, data.y, np.random.default_rng(0), dict[str, Any]()
    x, names = encoded.x.reshape(len(y), -1), encoded.names or ()
    has_pool, any_text = len(data.pool) >= 30, any(column.kind in ("text", "image") for column in data.schema.strings)
    fresh = data.pool[np.sort(rng.permutation(len(data.pool))[:FRESH_ROWS])] if has_pool else _shuffled(data, rng)
    others = rng.permutation(apply(encoded.chain[0], fresh).reshape(len(fresh), -1))

    dates = {c.name: names.index(c.name) for c in data.schema.strings if c.kind == "date" and c.name in names}
    sample = x[:: 1 + len(x) // 2000]
    rising, falling = (sample[1:] >= sample[:-1]).all(0), (sample[1:] <= sample[:-1]).all(0)
    counters = np.flatnonzero(rising != falling)  # columns that the file is sorted by
    dated = [at for at, name in enumerate(names) if name.partition(":")[0] in dates]
    plain = np.setdiff1d(np.arange(x.shape[1]), [*counters, *dated, *dates.values()])
    plain = plain if len(plain) else np.arange(x.shape[1])
    given = np.arange(len(y)) if labeled.groups is None else pd.factorize(labeled.groups)[0]
    distances = dependence.Distances(x if len(plain) == x.shape[1] else x[:, plain], y, given)

    # With no pool, rows of shuffled columns stand in for new ones. They repeat less than real ones, and texts always.
    repeats = repeats if has_pool else 2 if any_text else repeats / 2
    for _ in range(3):  # exact copies may hide near ones
        if (groups := dependence.copies(distances, others[:, plain], gap, repeats, has_pool)) is None:
            break
        distances.join(groups)
        sizes, labeled = np.bincount(groups), replace(labeled, groups=groups)
        found["copies"] = {"rows": int(sizes[sizes > 1].sum()), "groups": int(np.sum(sizes > 1))}

    orders: dict[str | None, tuple[np.ndarray, Any]] = {name: (x[:, at], [at]) for name, at in dates.items()}
    orders[None] = (np.arange(len(y)), counters)
    for name, (times, columns) in orders.items() if labeled.times is None else ():
        order = np.lexsort((rng.random(len(y)), times))
        inside = (others[:, columns] >= x[:, columns].min(0)) & (others[:, columns] <= x[:, columns].max(0))
        readable = len(columns) and not (has_pool and inside.mean() > 0.8)
        if dependence.neighbors_leak(distances, np.argsort(order), others[:, plain] if has_pool else None, leak) or (
            readable and dependence.labels_persist(y[order], 2 * leak)
        ):
            if dependence.is_sorted(y[order]):  # each class has its own timeline
                times = pd.Series(times).groupby(y).rank(pct=True).to_numpy()
            labeled, found["order"] = replace(labeled, times=times), {"column": name}
            break
    if labeled.times is not None:
        ends = pd.Series(labeled.times).groupby(distances.groups).transform("max").to_numpy()
        stretch = np.searchsorted(np.sort(ends), ends) * STRETCHES // len(y)
        labeled = replace(labeled, groups=stretch) if stretch.any() else labeled
    return replace(data, labeled=labeled), found


def embargoed(train: np.ndarray, data: TrainingData) -> np.ndarray:
    """A fold's training rows without the latest, which would give the first held-out rows away."""
    assert data.labeled.times is not None
    latest = min(len(data.y) // STRETCHES, len(train) // 2)
    return np.sort(train[np.argsort(data.labeled.times[train], kind="stable")[: len(train) - latest]])


def _shuffled(data: TrainingData, rng: np.random.Generator) -> Rows:
    """Labeled rows with each column shuffled within each class."""
    chosen = rng.permutation(len(data.y))[:FRESH_ROWS]
    chosen = chosen[np.argsort(data.y[chosen], kind="stable")]
    rows, y = data.labeled[chosen], data.y[chosen]
    numbers = np.concatenate([rng.permuted(rows.features[y == k], axis=0) for k in np.unique(y)])
    return Rows(numbers, {name: cells[np.lexsort((rng.random(len(y)), y))] for name, cells in rows.strings.items()})


@dataclass(frozen=True)
class Splits:
    """Folds of one job's data.

    Args:
        data: All rows.
        whole: All rows, with the pool whose fitted steps the folds share.
        folds: The labeled rows to fit on, and those held out.
        spared: The pool rows that no step sees.
        seed: For the order of the pool.
    """

    data: TrainingData
    whole: Problem
    folds: list[Fold]
    spared: np.ndarray
    seed: int
    _problems: dict[tuple[int | None, bool], Problem] = field(default_factory=dict, init=False)

    @property
    def large(self) -> bool:
        return len(self.data.y) * self.whole.width >= LARGE

    def problem(self, fold: int | None, uses_pool: bool) -> Problem:
        """A fold's training rows, or all rows. Held-out rows reach no step, with or without their labels."""
        if (fold, uses_pool) in self._problems:
            return self._problems[fold, uses_pool]
        data = self.data if uses_pool else replace(self.data, pool=self.data.pool[:0])
        train, held = (np.arange(len(data.y)), None) if fold is None else self.folds[fold]
        if uses_pool and fold is None:
            problem = replace(self.whole)
        elif enough_pool(data):
            problem = self.whole.subset(train)
        else:
            source = f"{fold, uses_pool, len(train)}"
            own = replace(data, labeled=data.labeled[train], y=data.y[train])
            problem = replace(Problem.of(own, self.seed, self.spared if uses_pool else ()), source=source)
        if held is not None:
            shown = held[:: -(-len(held) // CURVE_ROWS)]
            problem = replace(problem, fold=fold, held=(data.labeled[shown], data.y[shown]))  # type: ignore[arg-type]
        return problem if self.large else self._problems.setdefault((fold, uses_pool), problem)
