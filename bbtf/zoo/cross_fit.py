"""Fits a recipe on all rows, or once for each fold."""

import gc
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bbtf.data import TrainingData
from bbtf.evaluation.folds import Fold
from bbtf.features import Columns
from bbtf.layers.decision import FLOOR
from bbtf.training import Context, Predictor, Problem, Schedule, apply
from bbtf.training.loop import CURVE_ROWS
from bbtf.training.problem import enough_pool
from bbtf.zoo.graph import Members, follow
from bbtf.zoo.recipe import Recipe

FIRST_TURN = 0.7
"""The first folds compile the networks and fit what all share, so they get this much more of a time limit."""
LARGE = 2**26
"""Labeled cells from which the folds are fitted one at a time, since each holds copies of its rows."""


@dataclass(frozen=True)
class CrossFit:
    members: Members
    log_p: dict[str, np.ndarray]
    """Each candidate's out-of-fold log-probabilities, for the folds' held-out rows in turn."""

    @property
    def stacked(self) -> np.ndarray:
        return np.stack(list(self.log_p.values()))


def features_of(recipe: Recipe, problem: Problem, context: Context) -> Problem:
    """The rows as the recipe's classifier gets them."""
    if not isinstance(recipe.steps[0], Columns) and recipe.steps[0].takes != "inputs":
        problem = problem.after(Columns(), context=context)
    claims = [3 if isinstance(step, Schedule) else 2 * step.lengthy for step in recipe.steps]
    for index, (name, step) in enumerate(list(recipe.parts().items())[:-1]):
        own = context.share(max(claims[index], 1) / (sum(claims[index:]) + 1))
        problem = problem.after(step, context=own, name=name)
    return problem


def fit_members(recipe: Recipe, problem: Problem, context: Context, alone: bool = False) -> Members:
    """`alone` asks a classifier that has several candidates for just one."""
    members: Members = {}
    for index in range(recipe.members):
        own = context if recipe.members == 1 else context.within(f"member {index + 1}").reseeded(index)
        own = own.share(1 / (recipe.members - index))
        candidates = partial(Predictor.candidates, recipe.classifier) if alone else recipe.classifier.candidates
        for name, chain in candidates(features_of(recipe, problem, own), own).items():
            members.setdefault(name, []).append(chain)
    return members


def cross_fit(recipe: Recipe, data: TrainingData, whole: Problem, folds: list[Fold], context: Context) -> CrossFit:
    """No step of a fold's chains sees its held-out rows, with or without their labels."""

    threads = context.threads if len(data.y) * whole.width < LARGE else 1

    def fit(index: int) -> tuple[Members, dict[str, np.ndarray]]:
        train, held = folds[index]
        if enough_pool(data):
            problem = whole.subset(train)
        else:
            problem = Problem.of(replace(data, labeled=data.labeled[train], y=data.y[train]), context.seed)
            problem = replace(problem, source=f"{whole.source} fold {index}", labeled=whole.labeled)
        shown = held[:: -(-len(held) // CURVE_ROWS)]
        problem = replace(problem, fold=index, held=(data.labeled[shown], data.y[shown]))  # type: ignore[arg-type]
        turns = -(-len(folds) // threads) - index // threads
        extra = FIRST_TURN if index < threads else 0
        own = context.within(f"fold {index + 1}").share((1 + extra) / (turns + extra))
        members = fit_members(recipe, problem, own)
        rows, done = data.labeled[held], {}  # type: ignore[var-annotated]
        return members, {name: np.mean(follow(chains, rows, apply, done), axis=0) for name, chains in members.items()}

    if threads > 1:
        fitted = context.map(fit, range(len(folds)))
    else:
        fitted = []
        for index in range(len(folds)):
            fitted.append(fit(index))
            gc.collect()  # a pool and the pools made from it refer to each other
    names = [name for name in fitted[0][0] if all(len(each.get(name, ())) == recipe.members for each, _ in fitted)]
    return CrossFit(
        {name: [chain for members, _ in fitted for chain in members[name]] for name in names},
        {name: np.log(np.concatenate([held[name] for _, held in fitted]) + FLOOR) for name in names},
    )
