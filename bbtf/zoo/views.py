"""How `auto` looks at the rows: through their principal axes, or with the energies of local filters too."""

from collections.abc import Iterator
from typing import NamedTuple

from bbtf.features import BestView, Energies, Normalize, Pca, Whiten
from bbtf.features.view import CUTS, WIDE, first_cut, looks_tabular
from bbtf.training import Context, Problem, budget, ridge


class Level(NamedTuple):
    """Energies, and what it takes to try them."""

    step: Energies
    pool_rows: int
    labels: int
    seconds: float
    """That a time limit must leave."""
    error: float
    """The most that they may leave of the leave-one-out error before them."""


COARSE = Level(Energies(), 10_000, 0, 20, 1.0)
FINE = Level(Energies(components=480, sets=3, steps=150), 36_000, 300, 100, 0.99)
"""They show textures, but make the model slower."""
CUT_ROWS = 20
"""Few labels favor a view of few axes, but a network with a large pool needs more. So beside such a view, energies may
err more, by this many parts in the number of labels."""


def is_table(data: Problem) -> bool:
    return data.x.ndim == 2 and (data.width <= WIDE or looks_tabular(data))


def energies(
    data: Problem, context: Context, levels: tuple[Level, ...] = (COARSE, FINE)
) -> Iterator[tuple[Level, Problem]]:
    """The pooled energies of independent filters beside the leading axes, at each level that the data allow."""
    for level in levels:
        components, rows = level.step.components, max(len(data.pool), data.unlabeled)
        if data.width <= max(WIDE, components) or rows < level.pool_rows or len(data.y) < level.labels:
            return
        if context.limited and not afforded(level.seconds, data, context):
            return
        steps = (Pca(components=components, scale="shared", contrast=True), level.step)
        cut, own = first_cut(data, context, components), context.within(f"{components} filters").share(0.3)
        yield level, cut.after(*steps, Pca(components=128, scale="shared"), Normalize(), context=own)


def afforded(seconds: float, data: Problem, context: Context) -> bool:
    """Whether that many were left when the first fold asked, so that all folds agree."""
    left = data.pool.once((afforded, seconds), context.seconds_left)
    return bool(budget.decide(context, lambda _: left > seconds))


def views(data: Problem, context: Context, levels: tuple[Level, ...] = (COARSE, FINE)) -> tuple[Problem, Problem]:
    """The rows as a kernel sees them best, and as a network does, whose noise should reach all axes more evenly."""
    best = plain = data.after(BestView(), context=context)
    for level, seen in energies(data, context, levels):
        allowed = level.error + CUT_ROWS / len(data.y) * (best.width <= max(CUTS) and best.width < seen.width)
        if (error := ridge.trial(seen).error) <= allowed * ridge.trial(best).error:
            context.within("energies").note(components=level.step.components, error=error)
            best = seen
    return best, plain if best is plain else best.after(Whiten(knee=20), Normalize(), context=context)
