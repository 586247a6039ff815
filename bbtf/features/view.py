"""Chooses how to look at the rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from pydantic import PositiveInt

from bbtf.features.pca import Pca, Whiten
from bbtf.features.scaling import Normalize, Quantiles
from bbtf.training import Context, FeatureLearner, Fitted, Problem, ridge

KNEES = (0, 3, 10, 20, 40, 80)
WIDE = 300
FIRST_CUT = 300
CUTS = (50, 16, 5)
CLEAR_GAIN = 0.9
"""Weak axes go only if they clearly hurt the kernel model, since a network can often use them."""


class View(NamedTuple):
    basis: str
    knee: int
    unit_rows: bool
    axes: int | None = None


class BestView(FeatureLearner):
    """Tries scalings of the principal axes, and keeps the one with the least leave-one-out kernel ridge error."""

    uses_labels = True
    random = False
    components: PositiveInt = 150
    """Principal axes kept, at most."""

    def bases(self, data: Problem, context: Context) -> Iterator[tuple[str, Problem]]:
        if data.width > WIDE:
            cut = first_cut(data, context, self.components)
            for name, contrast in (("axes", False), ("contrast axes", True)):
                yield (
                    name,
                    cut.after(Pca(components=self.components, scale="shared", contrast=contrast), context=context),
                )
            if not looks_tabular(data):
                return
        else:
            yield "raw axes", data.after(Pca(components=self.components, scale="shared"), context=context)
            yield "standard axes", data.after(Pca(components=self.components, scale="each"), context=context)
        yield "rank axes", data.after(Quantiles(), Pca(components=self.components, scale="shared"), context=context)

    def fit(self, data: Problem, context: Context) -> Fitted:
        few = data.subset(ridge.search_rows(len(data.y)))
        bases = dict(self.bases(few, context))
        trials: dict[View, tuple[float, str, Problem]] = {}

        def error(view: View) -> float:
            if view not in trials:
                whiten = Whiten(knee=view.knee, axes=view.axes, unit_rows=view.unit_rows)
                seen = bases[view.basis].after(whiten, *([Normalize()] if view.unit_rows else []), context=context)
                fit = ridge.trial(seen)
                trials[view] = (fit.error, fit.kernel, seen)
            return trials[view][0]

        def descend(views: list[View]) -> View:
            """The best of them, looking no further than where they turn clearly worse."""
            for count, view in enumerate(views, start=1):
                best = min(views[:count], key=error)
                if error(view) > 1.02 * error(best):
                    break
            return best

        for name, basis in bases.items():
            best = descend([View(name, knee, basis.width > 2) for knee in KNEES if knee < basis.width])
            for knee in {0, best.knee}:
                error(View(name, knee, False))
        best = min(trials, key=error)
        cut = descend([best, *(best._replace(axes=axes) for axes in CUTS if axes < bases[best.basis].width)])
        if error(cut) < CLEAR_GAIN * error(best):
            best = cut
        context.note(**best._asdict(), kernel=trials[best][1], error=error(best))
        return trials[best][2].since(data)


def first_cut(data: Problem, context: Context, components: int = 0) -> Problem:
    """Wide rows are slow to read, so all else is learned from their leading axes."""
    return data.after(Pca(components=max(FIRST_CUT, components)), context=context)


def looks_tabular(data: Problem) -> bool:
    """Whether many columns have repeated values or heavy tails. Dense mixtures of a signal have neither."""

    def judge() -> bool:
        columns = np.sort(data.pool.sample(1000).T, axis=1)
        repeats = np.mean(np.diff(columns, axis=1) == 0, axis=1) > 0.2 if columns.shape[1] > 1 else True
        tails = np.abs(columns - columns.mean(1, keepdims=True)).max(1) > 8 * columns.std(1)
        return bool(np.mean(repeats | tails) > 0.1)

    return bool(data.pool.once("tabular", judge))
