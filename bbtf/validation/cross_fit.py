"""Fits recipes once for each fold, or on all rows."""

import gc
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bbtf.data import Rows
from bbtf.errors import Declined
from bbtf.graph import follow
from bbtf.layers.decision import FLOOR
from bbtf.recipe import Recipe
from bbtf.training import Chain, Context, Problem, apply, budget
from bbtf.validation.splits import Splits

FIRST_TURN = 0.7
"""The first folds compile the networks and fit what all share, so they get this much more of a time limit."""


@dataclass(frozen=True)
class Candidate:
    """A recipe that may become part of the model.

    Args:
        name: What the report calls it.
        recipe: What is fitted.
        uses_pool: If not, even its steps that use no labels see the labeled rows alone.
        blended: Whether it may be blended with those that use the pool. If not, it is only a baseline for them.
        seconds: The least time that its folds are worth running in. A time limit is shared in this proportion.
        threaded: Whether its folds run side by side. Quick ones are mostly Python, which threads only slow down.
    """

    name: str
    recipe: Recipe
    uses_pool: bool = True
    blended: bool = True
    seconds: float = 1
    threaded: bool = True

    def within(self, context: Context) -> Context:
        """One that is named after its classifier needs no further name in the steps' paths."""
        return context if self.name == self.recipe.classifier.kind() else context.within(self.name)

    def fit(self, problem: Problem, context: Context) -> list[Chain]:
        """A whole chain, from raw inputs to probabilities, for each of the recipe's members."""
        recipe, context, chains = self.recipe, self.within(context), []
        for index in range(recipe.members):
            own = context if recipe.members == 1 else context.within(f"member {index + 1}").reseeded(index)
            own = own.share(1 / (recipe.members - index))
            data = recipe.fit_features(problem, own)
            chains.append(data.chain + data.fit(recipe.classifier, own))
        return chains


@dataclass(frozen=True)
class Fits:
    """The candidates that were fitted in every fold, those without the pool first.

    Args:
        candidates: Their recipes.
        chains: By candidate, fold and member.
    """

    candidates: list[Candidate]
    chains: list[list[list[Chain]]]

    def log_p(self, fold: int, rows: Rows, wanted: Sequence[float] | np.ndarray | None = None) -> np.ndarray:
        """One fold's log-probabilities: candidates by rows by classes. Those that aren't `wanted` give zeros."""
        done: dict[Chain, np.ndarray] = {}
        used = range(len(self.chains)) if wanted is None else np.flatnonzero(wanted)
        found = [np.log(np.mean(follow(self.chains[k][fold], rows, apply, done), axis=0) + FLOOR) for k in used]
        log_p = np.zeros((len(self.chains), *found[0].shape), np.float32)
        log_p[used] = found
        return log_p

    def out_of_fold(self, splits: Splits) -> tuple[np.ndarray, np.ndarray]:
        """The same for the held-out rows of all folds in turn, and by fold for the spared rows of the pool."""
        spared, parts = splits.data.pool[splits.spared], []
        for fold, (_, held) in enumerate(splits.folds):
            parts.append(np.split(self.log_p(fold, joined(splits.data.labeled[held], spared)), [len(held)], axis=1))
        return np.hstack([held for held, _ in parts]), np.array([unseen for _, unseen in parts])


def joined(first: Rows, second: Rows) -> Rows:
    """One pass over both takes half as long, since small layers cost more to call than to run."""
    if not len(second):
        return first
    strings = {name: pd.Categorical([*cells, *second.strings[name]]) for name, cells in first.strings.items()}
    return Rows(np.concatenate([first.features, second.features]), strings)


def cross_fit(candidates: Sequence[Candidate], splits: Splits, context: Context, required: int = 1) -> Fits:
    """Fits the candidates in turn, each in all folds. After the first `required`, none starts once the time is up."""
    fitted = []
    for index, candidate in enumerate(candidates):
        optional = index >= required
        if optional and context.clock.limited and not budget.decide(context.within("plan"), lambda left: left > 0):
            break
        own = context.share(candidate.seconds / sum(later.seconds for later in candidates[index:]))
        if chains := _in_folds(candidate, splits, own, optional):
            fitted.append((candidate, chains))
    fitted.sort(key=lambda pair: pair[0].uses_pool)
    return Fits([candidate for candidate, _ in fitted], [chains for _, chains in fitted])


def _in_folds(candidate: Candidate, splits: Splits, context: Context, optional: bool) -> list[list[Chain]]:
    """Empty if an optional candidate declines any fold."""
    count, threads = len(splits.folds), context.threads if candidate.threaded and not splits.large else 1

    def fit(fold: int) -> list[Chain]:
        extra = FIRST_TURN if fold < threads else 0
        turns = -(-count // threads) - fold // threads
        own = context.within(f"fold {fold + 1}").share((1 + extra) / (turns + extra))
        try:
            return candidate.fit(splits.problem(fold, candidate.uses_pool), own)
        except Declined:
            if not optional:
                raise
            return []
        finally:
            if splits.large:
                gc.collect()  # a pool and the pools made from it refer to each other

    if threads > 1 and candidate.uses_pool and candidate.recipe.members == 1:
        # Most of the first fold's features are shared by all folds, so they get every core.
        candidate.recipe.fit_features(splits.problem(0, True), candidate.within(context.within("fold 1")))
    chains = list(map(fit, range(count))) if splits.large else context.map(fit, range(count), threads)
    return chains if all(chains) else []
