"""Labeled and unlabeled rows on their way through a chain."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol, TypeAlias

import numpy as np
import tf_keras

from bbtf.data import Rows, Schema, TrainingData
from bbtf.errors import InputError
from bbtf.evaluation.folds import Fold, make_folds
from bbtf.training.checkpoints import Notes
from bbtf.training.context import Context, HeldOut
from bbtf.training.packing import fingerprint
from bbtf.training.pool import Pool, apply, cells, tensors

Fitted: TypeAlias = tf_keras.layers.Layer | Sequence[tf_keras.layers.Layer]
"""A layer, or several to apply in turn."""
Chain = tuple[tf_keras.layers.Layer, ...]

ENOUGH_POOL = 500


def enough_pool(data: TrainingData) -> bool:
    """Whether the steps that use no labels can do without the labeled rows."""
    if len(data.pool) < max(ENOUGH_POOL, len(data.labeled)):
        return False
    labeled, pool = (rows[:: 1 + len(rows) // ENOUGH_POOL] for rows in (data.labeled, data.pool))
    return not np.any((_variety(labeled) > 0.1) & (_variety(pool) == 0))  # a column that the pool lacks would be lost


def _variety(rows: Rows) -> np.ndarray:
    """For each column, the share of the values that differ from its median. Missing ones don't count."""
    codes = [np.where(column == "", np.nan, column.codes) for column in rows.strings.values()]
    columns = np.sort(np.column_stack([rows.features.reshape(len(rows), -1), *codes]).astype(np.float32), axis=0)
    present = ~np.isnan(columns)
    medians = columns[present.sum(0) // 2, np.arange(columns.shape[1])]
    return np.mean(present & (columns != medians), axis=0)


class Fittable(Protocol):
    """What a `Problem` needs of a `Step`."""

    takes: ClassVar[Any]
    uses_labels: ClassVar[bool]
    random: ClassVar[bool]
    checkpointed: ClassVar[bool]

    def kind(self) -> str: ...

    def fit(self, data: "Problem", context: Context) -> Fitted: ...


@dataclass(frozen=True)
class Problem:
    """The rows as one step of a chain sees them.

    Args:
        x: The labeled rows, after `chain`. For the first step alone, raw `Rows`.
        y: Their class indices.
        classes: The number of classes, some of which may have no row.
        pool: The unlabeled rows, after `chain`. If they are few, the labeled rows are among them, so it is never empty.
        schema: The raw inputs' columns.
        names: The columns' names, while the layers so far state them in `column_names`.
        groups: For each labeled row, the group that it must be held out with.
        times: For each labeled row, its place in time, if it may be predicted only from earlier ones.
        chain: The layers fitted so far.
        fold: Which fold these rows are the training rows of.
        source: Tells the pools of one job apart in checkpoints. None inside a step, since only whole steps are saved.
        held: Some of the fold's held-out rows and their labels, for learning curves. No step is given them.
    """

    x: np.ndarray
    y: np.ndarray
    classes: int
    pool: Pool
    schema: Schema | None = None
    names: tuple[str, ...] | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    chain: Chain = ()
    fold: int | None = None
    source: str | None = ""
    held: tuple[np.ndarray, np.ndarray] | None = None
    _after: dict[object, "Problem"] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def of(cls, data: TrainingData, seed: int, spared: Sequence[int] | np.ndarray = ()) -> "Problem":
        """No step sees the `spared` rows of the pool."""
        pool = Pool.of(data.pool, *([] if enough_pool(data) else [data.labeled]), seed=seed, without=spared)
        raw: np.ndarray = data.labeled  # type: ignore[assignment]
        return cls(raw, data.y, len(data.classes), pool, data.schema, None, data.labeled.groups, data.labeled.times)

    @property
    def width(self) -> int:
        return cells(self.x)

    def folds(self, count: int, seed: int) -> list[Fold]:
        """Stratified, by group or by time, as the user asked. Empty if the rows can't be split."""
        return make_folds(self.y, count, seed, self.groups, self.times)

    def subset(self, rows: np.ndarray) -> "Problem":
        groups, times = (None if values is None else values[rows] for values in (self.groups, self.times))
        return replace(self, x=self.x[rows], y=self.y[rows], groups=groups, times=times)

    def fit(self, step: Fittable, context: Context, name: str | None = None) -> Chain:
        """The layers that `step` adds to the chain. Its notes go under `name`, by default its kind."""
        if step.takes == "images" and self.x.ndim < 3:
            raise InputError(f"{step.kind()} takes images (rows by height by width), but these rows are vectors")
        if step.takes == "vectors" and self.x.ndim > 2:
            flatten = self.pool.once("flatten", tf_keras.layers.Flatten)
            return (flatten, *self.through(flatten, shared=True).fit(step, context, name))
        context = context.within(name or step.kind()).reseeded((len(self.chain), step.kind()))
        if step.uses_labels:
            held = self.held and HeldOut(self.x, *self.held)
            own = context.reseeded(self.fold) if step.random else context
            layers, notes = self._stage(step, replace(own, held=held), context.path)
        else:
            key = (repr(step), context.seed if step.random else None)
            layers, notes = self.pool.once(key, lambda: self.subset(np.arange(0))._stage(step, context, key))
        # Every fold that shares a step gets its notes, so it doesn't matter which came first.
        context.notes.update({"/".join(context.path) + path: facts for path, facts in notes.items()})
        return layers

    def _stage(self, step: Fittable, context: Context, key: object) -> tuple[Chain, Notes]:
        """Fits the step, unless a checkpoint has it. The notes' paths start from the step's."""

        def fit() -> tuple[Chain, Notes]:
            own = replace(context, notes={})
            layers = _chain(step.fit(replace(self, held=None, source=None), own))
            return layers, {path.removeprefix("/".join(own.path)): facts for path, facts in own.notes.items()}

        store = context.resources.checkpoints
        if not store or self.source is None or not step.checkpointed:
            return fit()
        row = tensors(self.x[:1] if len(self.x) else next(self.pool.blocks(1)))
        return store.stage(fingerprint(self.source, key, step, *map(store.content, self.chain)), fit, row)

    def through(self, *layers: tf_keras.layers.Layer, shared: bool = False) -> "Problem":
        data = self
        for layer in layers:
            x = apply(layer, data.x)
            names = getattr(layer, "column_names", None)
            pool = data.pool.through(layer, cells(x), shared)
            held = data.held and (apply(layer, data.held[0]), data.held[1])
            data = replace(data, x=x, pool=pool, names=names and tuple(names), chain=(*data.chain, layer), held=held)
        return data

    def after(self, *steps: Fittable, context: Context, name: str | None = None) -> "Problem":
        """Fits the steps in turn, and passes the rows through them. Chains that start alike share that work."""
        data = self
        for step in steps:
            if (key := (repr(step), context.seed)) not in data._after:
                # A restored step's layers may be common to all folds, though it used the labels.
                shared = not step.uses_labels or context.resources.checkpoints is not None
                data._after[key] = data.through(*data.fit(step, context, name), shared=shared)
            data = data._after[key]
        return data

    def since(self, earlier: "Problem") -> Chain:
        """The layers added since `earlier`: what a step that is made of other steps returns."""
        return self.chain[len(earlier.chain) :]


def _chain(fitted: object) -> Chain:
    layers = tuple(fitted) if isinstance(fitted, list | tuple) else (fitted,)
    if not all(isinstance(layer, tf_keras.layers.Layer) for layer in layers):
        raise InputError(f"a step must fit to tf_keras layers (not Keras 3 ones), but it gave {fitted!r}")
    return layers
