"""A recipe's candidates on held-out folds, beside the best models that ignore the pool."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bbtf.data import Rows, TrainingData
from bbtf.errors import InputError
from bbtf.evaluation import diagnostics
from bbtf.evaluation.folds import Fold, make_folds
from bbtf.evaluation.metrics import Answers, Metric
from bbtf.evaluation.out_of_fold import Choice, OutOfFold
from bbtf.training import Context, Problem, apply
from bbtf.training.problem import enough_pool
from bbtf.zoo.auto import Auto
from bbtf.zoo.averaging import Averaged, averaged
from bbtf.zoo.cross_fit import CrossFit, cross_fit, features_of, fit_members
from bbtf.zoo.graph import Members
from bbtf.zoo.recipe import Recipe
from bbtf.zoo.views import is_table

NO_POOL = " without the pool"
SHIFT_ROWS = 400
RIVAL_TIME = 0.3
"""Of a time limit, at most."""


def folds_of(data: TrainingData, count: int, seed: int, share: float = 1) -> list[Fold]:
    if folds := make_folds(data.y, count, seed, data.labeled.groups, data.labeled.times, share):
        return folds
    raise InputError("the labeled rows can't be split into folds: they all have one group or one time")


def without_pool(recipe: Recipe, data: TrainingData, context: Context) -> tuple[Recipe, TrainingData, Problem, Context]:
    """The rival that a recipe must beat to show that the pool helped: `auto` on the labeled rows alone."""
    alone = replace(data, pool=data.pool[:0])
    rival = recipe if recipe.classifier.chooses else Recipe(classifier=Auto())
    return rival, alone, replace(Problem.of(alone, context.seed), source="labeled"), context.within("no pool")


def pool_shift(data: TrainingData, fitted: CrossFit, context: Context) -> dict[str, Any]:
    columns, rng = next(iter(fitted.members.values()))[0][0], context.rng()
    samples = (
        rows[np.sort(rng.choice(len(rows), min(SHIFT_ROWS, len(rows)), replace=False))]
        for rows in (data.labeled, data.pool)
    )
    labeled, pool = (rng.permutation(apply(columns, rows)) for rows in samples)
    return diagnostics.shift(labeled, pool, context.seed)


@dataclass(frozen=True)
class Trial:
    recipe: Recipe
    held: OutOfFold
    metric: Metric
    own: CrossFit
    rival: CrossFit | None
    shift: dict[str, Any] | None
    """How unlike the labeled rows the pool is, unless it is tiny."""
    spared: Rows
    """Pool rows that no step has seen."""

    @classmethod
    def run(
        cls,
        recipe: Recipe,
        data: TrainingData,
        whole: Problem,
        folds: list[Fold],
        context: Context,
        compared: bool,
        spared: np.ndarray | slice = slice(0),
    ) -> "Trial":
        rival, held = None, OutOfFold.of(folds, data.y, data.labeled.groups)
        if isinstance(recipe.classifier, Auto) and enough_pool(data) and not recipe.features:
            encoded = features_of(recipe, whole, replace(context, notes={}))
            recipe.classifier.prepare(encoded.subset(folds[-1][0]), context.within("pool"))
            # Each fold of the rival has its own projection, which on wide rows costs more than the rest of the model.
            held = replace(held, mixed=is_table(encoded))
        if compared:
            other, alone, problem, aside = without_pool(recipe, data, context.share(RIVAL_TIME))
            rival = cross_fit(other, alone, problem, folds, aside)
            if isinstance(recipe.classifier, Auto) and not (data.schema.strings or recipe.features):
                recipe = recipe.with_settings({"tables": False})  # on plain numbers, the rival's trees are the same
        own = cross_fit(recipe, data, whole, folds, context)
        shift = pool_shift(data, own, context) if len(data.pool) >= 30 else None
        held = replace(held, wary=bool(shift and shift["unlike"]))
        return cls(recipe, held, context.metric, own, rival, shift, data.pool[spared])

    @property
    def fallback(self) -> CrossFit:
        """The rival's candidates, if the recipe may return them in place of its own."""
        return self.rival if self.rival and self.recipe.classifier.chooses else CrossFit({}, {})

    @cached_property
    def members(self) -> Members:
        return {name + NO_POOL: chains for name, chains in self.fallback.members.items()} | self.own.members

    @cached_property
    def log_p(self) -> np.ndarray:
        return np.stack([*self.fallback.log_p.values(), *self.own.log_p.values()])

    @cached_property
    def choice(self) -> Choice:
        return self.held.choose(self.log_p, self.metric, len(self.fallback.members))

    @cached_property
    def answers(self) -> Answers:
        return self.held.answers(self.log_p, self.metric, len(self.fallback.members))

    @cached_property
    def rival_answers(self) -> Answers | None:
        return self.held.answers(self.rival.stacked, self.metric) if self.rival else None

    @cached_property
    def averaged(self) -> Averaged:
        return self._averaged(self.members, self.choice)

    @cached_property
    def rival_gain(self) -> float:
        """From averaging the rival's folds."""
        if self.fell_back or not self.rival:
            return self.averaged.gain
        return self._averaged(self.rival.members, self.held.choose(self.rival.stacked, self.metric)).gain

    def _averaged(self, members: Members, choice: Choice) -> Averaged:
        if not len(self.spared) or self.held.wary:  # a pool that is unlike the labeled rows can't show the effect
            return Averaged(choice)
        return averaged(members, choice, len(np.unique(self.held.fold)), self.spared, self.metric)

    @property
    def fell_back(self) -> bool:
        return not self.choice.blend.weights[len(self.fallback.members) :].any()

    def final_members(self, data: TrainingData, whole: Problem, context: Context) -> Members:
        """The folds' models are `auto`'s ensemble. Other recipes, and time-ordered folds, need a fit on all rows."""
        if self.recipe.classifier.chooses and whole.times is None:
            return self.members
        fitted: Members = {}
        if self.choice.blend.weights[: len(self.fallback.members)].any():
            other, _, problem, aside = without_pool(self.recipe, data, context.share(1 if self.fell_back else 0.4))
            fitted |= {name + NO_POOL: chains for name, chains in fit_members(other, problem, aside).items()}
        if not self.fell_back:
            fitted |= fit_members(self.recipe, whole, context)
        return {name: fitted.get(name, chains) for name, chains in self.members.items()}
