"""The default classifier's candidates."""

from bisect import bisect

import numpy as np
from pydantic import Field, PositiveInt

from bbtf.features import BestView, LearnedMetric
from bbtf.layers.precision import Precision
from bbtf.models import Consistency, KernelRidge, Taught
from bbtf.training import Chain, Context, Fitted, Predictor, Problem, budget
from bbtf.zoo.tabular import table_candidates
from bbtf.zoo.views import energies, is_table, views

FEW_UNLABELED = 100
FEW_LABELED, MANY_LABELED = 150, 3000
SMALL_LABELED, SMALL_POOL, SMALL_STEPS = 300, 10_000, 600
BRIEF_STEPS, MOST_PASSES = 500, 400
LARGER = ((512, 256), (1024, 256))
NETWORK_SECONDS, LARGER_SECONDS = 4, (150, 1000)
"""What a time limit must leave: for a network at all, and to the first fold for each larger size."""
ROWS_A_SECOND, PRODUCTS_A_SECOND = 4000, 1e10


class Auto(Predictor):
    """Fits several kinds of model in each fold. Their out-of-fold predictions decide the blend."""

    chooses = True
    lengthy = True
    steps: PositiveInt | None = None
    """Updates of a fold's networks. By default 600 to 6,000, rising with the pool's size; 500 with no pool."""
    tables: bool = True
    """Consider trees and logistic regression too, if the rows look like a table."""
    student: bool = True
    """Export one network that copies the blend, if the blend is slow and the copy is close."""
    held_out: int | None = Field(10_000, ge=100)
    """In training, folds are left out while the rest hold out this many rows, unless they are in time order."""
    precision: Precision = "float32"
    """Of the networks' matrix products in training."""

    def prepare(self, data: Problem, context: Context) -> None:
        """Fits what all folds will share, so that it gets every core."""
        list(BestView().bases(data, context))
        list(energies(data, context))

    def candidates(self, data: Problem, context: Context) -> dict[str, Chain]:
        table = is_table(data)
        view, even = views(data, context)
        sharp = view.after(LearnedMetric(when="always"), context=context)
        found = kernel_model(data, context.share(0.2)).candidates(sharp, context)
        if table and self.tables:
            found |= table_candidates(data, context.share(0.3 if has_pool(data) else 0.7))
        if not has_pool(data):
            return found | (self.supervised(data).candidates(sharp, context) if len(data.y) >= FEW_LABELED else {})
        network = self.network(data, context, warps=even is not view or not table)
        if not network.warps:
            plain = Consistency(ramp=0.5, **network.model_dump(include={"hidden", "steps", "stretch", "precision"}))
            return found | plain.candidates(view, context.share(0.5)) | network.candidates(view, context)
        if not network.lesson(even, context).metric:  # clusters are classes, and the network outdoes its teacher
            return found | network.candidates(even, context)
        steps = self.steps or max(BRIEF_STEPS, round(network.steps // 5, -2))
        copy = network.model_copy(update={"floor": 1.0, "steps": steps, "stretch": min(network.stretch, 8.0)})
        found |= network.candidates(even, context.share(0.8))  # first, since its time pays for compiling
        return found | {"distilled": even.chain + even.fit(copy, context, "distilled")}

    def fit(self, data: Problem, context: Context) -> Fitted:
        """The likeliest candidate alone, for when there is no time for folds."""
        view, even = views(data, context)
        in_time = not context.limited or budget.decide(context, lambda left: left > NETWORK_SECONDS)
        if in_time and has_pool(data):
            network = self.network(data, context, warps=even is not view or not is_table(data))
            return even.after(network, context=context).since(data)
        last = self.supervised(data) if in_time and len(data.y) >= MANY_LABELED else kernel_model(data, context)
        return view.after(LearnedMetric(when="always"), last, context=context).since(data)

    def supervised(self, data: Problem) -> Consistency:
        if len(data.y) < MANY_LABELED:
            return Consistency(steps=self.steps or BRIEF_STEPS, precision=self.precision)
        return Consistency(steps=self.steps_for(data), stretch=1 if self.steps else 10, precision=self.precision)

    def steps_for(self, data: Problem) -> int:
        return self.steps or 100 * int(np.clip(len(data.pool) / 1000, 12, 60))

    def network(self, data: Problem, context: Context, warps: bool) -> Taught:
        small = not warps and len(data.y) < SMALL_LABELED and len(data.pool) < SMALL_POOL
        steps = self.steps or (SMALL_STEPS if small else self.steps_for(data))
        network = Taught(steps=steps, precision=self.precision)
        if not warps:  # a table's columns have no neighborhoods, and its clusters needn't be classes
            hidden = (128, 64) if len(data.y) < SMALL_LABELED else network.hidden
            table = {"hidden": hidden, "warps": 0, "floor": 0.3, "metric": "always", "noise": 0.9}
            network = network.model_copy(update=table)
        if not context.limited:
            return network
        # By the first fold's time, so that all folds share one graph and one compiled step.
        left, rows = data.pool.once(Taught, context.seconds_left), min(network.rows, len(data.pool))
        hidden = (network.hidden, *LARGER)[budget.decide(context, lambda _: bisect(LARGER_SECONDS, left))]
        rows = budget.decide(context, lambda _: min(rows, ROWS_A_SECOND * max(left, 2)))
        stretch = 1 if self.steps else max(1, MOST_PASSES * len(data.pool) / network.pool_batch / steps)
        return network.model_copy(update={"hidden": hidden, "rows": rows, "stretch": stretch})


def kernel_model(data: Problem, context: Context) -> KernelRidge:
    """Its fit takes labels × centers² products, and can't be cut short."""
    centers = 4000 if len(data.y) < 20_000 else 2000
    if context.limited and len(data.y) > MANY_LABELED:
        affordable = budget.decide(context, lambda left: (max(left, 0) * PRODUCTS_A_SECOND / len(data.y)) ** 0.5)
        centers = int(np.clip(affordable, 200, centers))
    return KernelRidge(centers=centers)


def has_pool(data: Problem) -> bool:
    return data.unlabeled >= max(FEW_UNLABELED, data.labeled / 2)
