"""What `auto` considers on tables."""

from bbtf.features.select import Select
from bbtf.features.squash import Squash
from bbtf.models.boosting import Boosting
from bbtf.models.forest import Forest
from bbtf.models.linear import Logistic
from bbtf.training import Chain, Context, Problem

CELLS = 2**25
"""Labeled rows times columns. A larger table is cut to its most telling columns, which bounds time and memory."""
BOOSTED_CLASSES = 12


def table_candidates(data: Problem, context: Context) -> dict[str, Chain]:
    """Whole chains by name, for one fold. `data` has been through `Columns`."""
    if data.width > (keep := max(128, CELLS // len(data.y))):
        data = data.after(Select(keep=keep, by="f-test"), context=context)
    # Random thresholds need more columns to choose from. The folds' forests are averaged, so each can be small.
    forest = Forest(trees=100, extra=True, leaf_rows=2, columns=min(1, max(0.5, 2 / data.width), 3 / data.width**0.5))
    found = forest.candidates(data, context.share(1 / 3))
    if data.classes <= BOOSTED_CLASSES:
        found |= Boosting().candidates(data, context.share(1 / 2))
    return found | Logistic().candidates(data.after(Squash(), context=context), context)
