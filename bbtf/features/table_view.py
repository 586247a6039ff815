"""Chooses how to measure the distance between a table's rows."""

import numpy as np
from pydantic import PositiveInt

from bbtf import layers
from bbtf.features.pca import Pca, Whiten
from bbtf.features.scaling import SAMPLE, Normalize, Quantiles
from bbtf.features.squash import Squash
from bbtf.features.view import WIDE
from bbtf.training import Context, FeatureLearner, Fitted, Problem, ridge

PAIRED_COLUMNS, PAIRED_ROWS = 2000, 2000


class Correlated(FeatureLearner):
    """Keeps the columns that vary with some other one in the pool. Columns of pure noise vary with none."""

    random = False

    def fit(self, data: Problem, context: Context) -> Fitted:
        rows = data.pool.sample(PAIRED_ROWS)
        rows = (rows - rows.mean(0, dtype=np.float64)) / (rows.std(0, dtype=np.float64) + 1e-30)
        strengths = np.abs(rows.T @ rows / len(rows) - np.eye(data.width)).max(1)
        kept = np.flatnonzero((strengths > max(0.3, 6 / len(rows) ** 0.5)) & rows.any(0))
        return layers.Pick(kept.tolist()) if len(kept) > 1 else ()


class StrongAxes(FeatureLearner):
    """After `pca`: keeps the axes that stand out from the noise, with over twice the median variance."""

    random = False

    def fit(self, data: Problem, context: Context) -> Fitted:
        variances = data.pool.sample(SAMPLE).var(0)
        return layers.Pick(range(max(min(2, data.width), int(np.sum(variances > 2 * np.median(variances))))))


class Profile(FeatureLearner):
    """Takes each row's own level and spread out of it, as suits a curve or a spectrum."""

    random = False

    def fit(self, data: Problem, context: Context) -> Fitted:
        return layers.UnitLength(), layers.Contrast(1e-8)


class TfIdf(FeatureLearner):
    """For counts: takes their logarithm, weights rare columns up, and scales each row to length 1."""

    random = False

    def fit(self, data: Problem, context: Context) -> Fitted:
        rows, zeros = data.pool.sample(SAMPLE), np.zeros(data.width)
        rarity = 1 + np.log((1 + len(rows)) / (1 + np.count_nonzero(rows, axis=0)))
        logarithm = layers.Asinh().holding(data.width, zeros, zeros + 1)
        return logarithm, layers.Rescale().holding(data.width, zeros, rarity), layers.UnitLength()


class TableView(FeatureLearner):
    """Tries scalings of a table's columns and principal axes, and keeps the one with the least leave-one-out error."""

    uses_labels = True
    random = False
    components: PositiveInt = 150
    """Principal axes kept, at most."""
    only: tuple[str, ...] = ()
    """The scalings to try beside `standardized`, by their names in the report. By default all that suit the rows."""

    def views(self, data: Problem) -> dict[str, tuple[FeatureLearner, ...]]:
        raw, standard = (Pca(components=self.components, scale=scale) for scale in ("shared", "each"))
        evened, sample = Whiten(knee=int(np.clip(data.width // 4, 1, 20))), data.pool.sample(200)
        found: dict[str, tuple[FeatureLearner, ...]] = {
            "standardized": (standard,),
            "strong axes": (standard, StrongAxes()),
            "evened directions": (standard, evened, Normalize()),
        }
        if data.width <= WIDE:
            found |= {
                "raw": (raw,),
                "raw directions": (raw, evened, Normalize()),
                "evened": (standard, evened),
                "whitened": (standard, Whiten(knee=self.components)),
                "ranks": (Quantiles(), raw),
                "squashed": (Squash(), raw),
                "profiles": (Profile(), raw),
            }
        if data.width <= PAIRED_COLUMNS:
            found["correlated columns"] = (Correlated(), standard, StrongAxes(), Whiten(knee=4))
        if sample.min() >= 0 and np.mean(sample == 0) > 0.5:
            found |= {"counts": (TfIdf(), raw), "topics": (TfIdf(), raw, StrongAxes(), Normalize())}
        return {name: steps for name, steps in found.items() if name in ("standardized", *(self.only or found))}

    def fit(self, data: Problem, context: Context) -> Fitted:
        few = data.subset(ridge.search_rows(len(data.y)))
        seen = {name: few.after(*steps, context=context) for name, steps in self.views(data).items()}
        wanted = ridge.targets(few.y, few.classes)
        errors = {name: ridge.quick(view.x, wanted, "rbf", few.groups).error for name, view in seen.items()}
        context.note(view=(best := min(errors, key=errors.__getitem__)), error=errors[best])
        return seen[best].since(data)
