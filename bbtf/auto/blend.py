"""Chooses among the candidates by their out-of-fold predictions, and says what that choice will score."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bbtf.auto.plan import Plan
from bbtf.auto.policy import Policy
from bbtf.data import Rows
from bbtf.evaluation import diagnostics
from bbtf.evaluation.folds import spread_evenly
from bbtf.evaluation.intervals import estimate, paired_gain, raised
from bbtf.evaluation.metrics import Answers
from bbtf.evaluation.out_of_fold import Choice, OutOfFold
from bbtf.features import Columns
from bbtf.training import Context, apply
from bbtf.validation.averaging import averaged, gain_over, typical_rows
from bbtf.validation.cross_fit import Fits, cross_fit
from bbtf.validation.splits import Splits

SHIFT_ROWS = 400


@dataclass(frozen=True)
class Scored:
    """A blend, its answers for held-out rows, and the `gain` that the final model is expected to add to their score."""

    choice: Choice
    answers: Answers
    gain: float = 0


@dataclass(frozen=True)
class Blend:
    """What the folds showed.

    Args:
        fits: The candidates' chains.
        held: The held-out rows.
        log_p: The candidates' log-probabilities for those rows.
        model: The blend that the user gets.
        baseline: The best blend without the pool, if any other candidate used it.
        typical: Which of the held-out rows are as hard as new ones. Only they are scored.
        shift: How unlike the labeled rows the pool is, unless it is tiny.
    """

    fits: Fits
    held: OutOfFold
    log_p: np.ndarray
    model: Scored
    baseline: Scored | None
    typical: np.ndarray
    shift: dict[str, Any] | None

    @property
    def fell_back(self) -> bool:
        return self.baseline is not None and self.model is self.baseline

    def scores(self, context: Context, loss: float = 0) -> dict[str, Any]:
        """For the report. `loss` is what a student gives up."""
        metric, seed, gain = context.metric, context.seed, self.model.gain - loss
        own = self.model.answers[self.typical]
        found = {"estimate": raised(estimate(own, metric, seed), gain), "averaging_gain": gain}
        if self.baseline:
            other, lead = self.baseline.answers[self.typical], gain - self.baseline.gain
            found["supervised"] = raised(estimate(other, metric, seed), self.baseline.gain)
            found["unlabeled_gain"] = raised(paired_gain(own, other, metric, seed), lead)
        elif not self.fits.candidates[-1].uses_pool:
            found["supervised"] = found["estimate"]
        return found | {"scored_rows": len(own.y), "fell_back": self.fell_back}


def blend(plan: Plan, splits: Splits, policy: Policy, context: Context) -> Blend:
    """Fits the plan's folds, and blends them."""
    data, metric = splits.data, context.metric
    fits = cross_fit(plan.candidates, splits, context)
    held, (log_p, spared) = OutOfFold.of(splits.folds, data.y, data.labeled.groups), fits.out_of_fold(splits)
    plain = np.array([not candidate.uses_pool for candidate in fits.candidates])
    unseen = spared if spared.size and not plan.refit else None

    def scored(held: OutOfFold) -> Scored:
        return Scored(held.choose(log_p, metric), held.answers(log_p, metric))

    compared = plain.any() and not plain.all()
    among = np.array([candidate.blended or not compared for candidate in fits.candidates])
    held = replace(held, among=among, fallback=plain if compared and plan.fallback else None, doubt=plan.doubt)
    model, everything = scored(held), np.arange(len(held.y))
    typical = everything
    if unseen is not None:
        alike = replace(model.answers, probabilities=model.choice.blend(log_p))  # one blend for both sides
        typical = typical_rows(alike, held.rows, np.array([model.choice.blend(each) for each in unseen]))
    shift = pool_shift(data.labeled[held.rows[typical]], data.pool, splits, context) if plan.estimate else None
    if shift and shift["unlike"]:  # such a pool must show its gain, and says nothing about new rows
        model, typical, unseen = scored(replace(held, doubt=None)), everything, None

    def with_gain(found: Scored) -> Scored:
        if unseen is not None:
            choice, gain = averaged(unseen, found.choice, metric)
            return Scored(choice, found.answers, gain)
        if plan.refit or context.clock.limited or metric.name == "map":
            return found
        return replace(found, gain=probed_gain(fits, found.choice, log_p, held, splits, policy, context))

    if not compared:
        return Blend(fits, held, log_p, with_gain(model), None, typical, shift)
    baseline = with_gain(scored(replace(held, among=plain, fallback=None)))
    model = with_gain(model) if model.choice.blend.weights[~plain].any() else baseline
    return Blend(fits, held, log_p, model, baseline, typical, shift)


def probed_gain(
    fits: Fits, choice: Choice, log_p: np.ndarray, held: OutOfFold, splits: Splits, policy: Policy, context: Context
) -> float:
    """With no unseen rows to compare the folds on: what a fold's models gain over ones that lack as many labels again.

    The average of the folds has all labels, so it is that much better than one fold.
    """
    y, weights = splits.data.y, choice.blend.weights
    count = min(len(splits.folds), 2 * -(-policy.probe_rows // (2 * len(splits.folds[0][1]))))
    fewer = [
        (train[spread_evenly(y[train], max(1, len(train) ** 2 // len(y)), context.seed)], rows)
        for train, rows in splits.folds[:count]
    ]
    if not fewer:
        return 0
    kept, smaller = [fits.candidates[k] for k in np.flatnonzero(weights)], replace(splits, folds=fewer)
    probes = cross_fit(kept, smaller, replace(context, notes={}).within("probe"), required=0)
    own = log_p[:, held.fold < count]
    other = own.copy()
    if probes.candidates:
        other[[fits.candidates.index(candidate) for candidate in probes.candidates]] = probes.out_of_fold(smaller)[0]
    return gain_over(choice.answer(own), [choice.answer(other)], context.metric)


def pool_shift(labeled: Rows, pool: Rows, splits: Splits, context: Context) -> dict[str, Any] | None:
    if len(pool) < 30 or len(labeled) < 2:
        return None
    rng, (columns,) = context.rng(), splits.whole.fit(Columns(), replace(context, notes={}))
    samples = (rows[np.sort(rng.permutation(len(rows))[:SHIFT_ROWS])] for rows in (labeled, pool))
    first, second = (rng.permutation(apply(columns, rows)) for rows in samples)
    return diagnostics.shift(first, second, context.seed)
