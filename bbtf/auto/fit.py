"""From training data and a recipe to one Keras model and its report, by way of a plan."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import tf_keras

from bbtf.auto.blend import Blend, blend
from bbtf.auto.facts import describe
from bbtf.auto.plan import plan
from bbtf.auto.policy import Policy, policy_of
from bbtf.auto.student import distill
from bbtf.data import TrainingData
from bbtf.errors import InputError
from bbtf.evaluation.folds import make_folds
from bbtf.features import Columns
from bbtf.graph import Members, assemble
from bbtf.recipe import Recipe
from bbtf.training import Context, Problem, budget
from bbtf.validation import evidence
from bbtf.validation.splits import Splits, embargoed, with_dependence

Report = dict[str, Any]

FINISHING = 0.3, 3
"""The share of a time limit, and the most seconds, that are kept for the blend, the estimate and the graph."""


class Training:
    """One job. Making it finds the facts and the plan, and `fit` carries that out.

    Args:
        recipe: What the user asked for. If its classifier is `auto`, that is also the policy.
        data: The rows.
        context: The job's seed, metric, clock and devices.
        estimate: Whether a recipe other than `auto` is scored on folds.
    """

    def __init__(self, recipe: Recipe, data: TrainingData, context: Context, estimate: bool = False) -> None:
        asked, recipe = policy_of(recipe), recipe.pinned(data.schema)
        policy = policy_of(recipe)
        self.recipe, self.policy, self.context = recipe, policy, context
        self.spared = self._spared(data)
        whole = Problem.of(data, context.seed, self.spared)
        encoded = replace(whole).after(Columns(), context=replace(context, notes={}))
        self.found: Report = {"no_encoder": True} if (asked.pretrained, policy.pretrained) == ("auto", "none") else {}
        if context.metric.name != "map":  # there the groups are what is ranked, and can't be joined
            thresholds = {"gap": policy.copy_gap, "repeats": policy.copy_repeats, "leak": policy.order_leak}
            data, dependent = with_dependence(data, encoded, **thresholds)
            self.found |= dependent
        self.data, self.whole = data, replace(whole, groups=data.labeled.groups, times=data.labeled.times)
        self.facts, self.seconds, self.reserve = describe(data, encoded, context, policy), math.inf, 0.0
        if context.clock.limited:
            self.reserve = min(FINISHING[0] * context.clock.left(), FINISHING[1])
            # A short probe on one idle core flatters a machine, and too large a plan starves the networks.
            speed = min(speed := context.clock.speed(), speed**0.5)
            tenths = budget.decide(context.within("plan"), lambda left: max(10 * speed * (left - self.reserve), 0))
            self.seconds = tenths / 10
        self.plan = plan(recipe, self.facts, self.seconds, estimate)

    def _spared(self, data: TrainingData) -> np.ndarray:
        """A sixteenth of the pool, or up to a quarter of a small one, if `auto`'s folds are to be averaged."""
        (fewest, most), rows = self.policy.spared_rows, len(data.pool)
        count = min(most, max(rows // 16, min(rows // 4, most // 10)))
        if self.policy.encoders:  # each has to be encoded
            count = min(count, fewest if self.context.clock.limited else most // 4)
        averaged = isinstance(self.recipe.classifier, Policy) and data.labeled.times is None
        wanted = averaged and count >= fewest and self.context.metric.name != "map"
        return np.sort(np.random.default_rng(self.context.seed).choice(rows, count * wanted, replace=False))

    def splits(self) -> Splits:
        data, plan, seed = self.data, self.plan, self.context.seed
        folds = make_folds(data.y, plan.parts, seed, data.labeled.groups, data.labeled.times)
        if plan.estimate and not folds:
            raise InputError("the labeled rows can't be split into folds: they all have one group or one time")
        # In time order the last folds have the most to learn from.
        folds = folds[max(len(folds) - plan.folds, 0) :] if self.facts.ordered else folds[: plan.folds]
        if "order" in self.found:
            folds = [(embargoed(train, data), held) for train, held in folds]
        return Splits(data, self.whole, folds, self.spared, seed)

    def fit(self) -> tuple[tf_keras.Model, Report, Callable[[], Report]]:
        """The model, its report, and a function that gives the figures which only the report's page needs."""
        # scikit-learn saves and restores the warning filters, and in threads that scrambles them.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes", UserWarning)
            return self._fit()

    def _fit(self) -> tuple[tf_keras.Model, Report, Callable[[], Report]]:
        data, plan, context, splits = self.data, self.plan, self.context, self.splits()
        report = {"estimate": None, "supervised": None, "unlabeled_gain": None, **self.found}
        if not splits.folds:
            chains = plan.candidates[0].fit(splits.problem(None, True), context.share(1, self.reserve))
            return assemble(data.schema, [chains], None, np.ones(len(data.classes))), report, dict

        found = blend(plan, splits, self.policy, context.share(0.7 if plan.refit else 1, self.reserve))
        choice = found.model.choice
        model = assemble(data.schema, self.members(found, splits), choice.blend, choice.class_weights)
        if not plan.estimate:
            return model, report, dict
        student = plan.student and distill(model, found, self.recipe, splits, self.policy, context.within("student"))
        if student:
            model = assemble(data.schema, [[student.chain]], None, choice.class_weights)
        report |= found.scores(context, student.lose if student else 0)
        report |= {"student_agreement": student.agreement if student else None, "held_out_rows": len(found.held.y)}
        folds = evidence.Folds(found.fits, found.held, found.log_p, choice, found.model.answers)
        report |= evidence.summary(folds, found.typical, data, context)
        report["pool"] = found.shift and found.shift | evidence.pool_labels(
            folds, self.whole.pool, data.classes, context
        )
        return model, report, evidence.figures(folds, data, context)

    def members(self, found: Blend, splits: Splits) -> Members:
        """The chains of each candidate that has a weight: those of all folds, or those of a fit on all rows."""
        weights, context = found.model.choice.blend.weights, self.context.share(1, self.reserve)
        members: Members = [[] for _ in weights]
        for k in np.flatnonzero(weights):
            candidate, share = found.fits.candidates[k], 1 / np.count_nonzero(weights[k:])
            if self.plan.refit:
                members[k] = candidate.fit(splits.problem(None, candidate.uses_pool), context.share(share))
            else:
                members[k] = [chain for fold in found.fits.chains[k] for chain in fold]
        return members
