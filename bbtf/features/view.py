"""Chooses how to look at the rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from pydantic import PositiveInt

from bbtf.features.energies import Energies
from bbtf.features.pca import Pca, Whiten
from bbtf.features.scaling import Normalize, Quantiles
from bbtf.training import Context, FeatureLearner, Fitted, Problem, ridge

KNEES = (0, 3, 10, 20, 40, 80)
WIDE = 300
FIRST_CUT = 300
CUTS = (50, 16, 5)
CLEAR_GAIN = 0.9
"""Weak axes go only if they clearly hurt the kernel model, since a network can often use them."""
CUT_ROWS = 20
"""Few labels favor a view of few axes, but a network with a large pool needs more. So beside such a view, energies may
err more, by this many parts in the number of labels."""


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
    energies: tuple[Energies, ...] = ()
    """Views with these energies beside the leading axes are tried too, in turn. Each after the first must gain 1%."""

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
        least, _, seen = trials[best]
        for level, step in enumerate(self.energies):
            local = with_energies(few, step, context.within(f"{step.components} filters").share(0.3))
            allowance = CUT_ROWS / len(data.y) * (seen.width <= max(CUTS) and seen.width < local.width)
            if (found := ridge.trial(local).error) <= ((0.99 if level else 1) + allowance) * least:
                context.note(filters_used=step.components, error=found)
                least, seen = found, local
        return seen.since(data)


def with_energies(data: Problem, step: Energies, context: Context) -> Problem:
    axes = Pca(components=step.components, scale="shared", contrast=True)
    cut = first_cut(data, context, step.components)
    return cut.after(axes, step, Pca(components=128, scale="shared"), Normalize(), context=context)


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
