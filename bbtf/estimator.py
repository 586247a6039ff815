"""bbtf as a scikit-learn estimator."""

import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import tf_keras
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from bbtf.clock import Clock
from bbtf.data import UNLABELED, ReadOptions, Rows, class_indices, class_values, from_arrays, label_texts, read_rows
from bbtf.data.formats.images import names_images, open_folder
from bbtf.errors import InputError, python_terms
from bbtf.evaluation.metrics import MetricName
from bbtf.recipe import Recipe
from bbtf.runs.folder import staged
from bbtf.runs.job import Job
from bbtf.runs.run import Run
from bbtf.training import Resources
from bbtf.training.strategy import StrategyName, make_strategy

_ARRAYS = {"allow_nd": True, "ensure_all_finite": "allow-nan", "accept_sparse": "csr"}


class Classifier(ClassifierMixin, TransformerMixin, BaseEstimator):
    """Fits a recipe to a few labeled rows and many unlabeled ones.

    Args:
        model: A name from `bbtf zoo`, or a `Recipe`.
        settings: Changes to the recipe, as with `--set`.
        metric: What `auto` and the decision threshold aim at.
        positive: The class that the metric `map` ranks first.
        estimate: Score any recipe on held-out folds, as `auto` always does. See `report_`.
        time_limit: Seconds for `fit`, as with `--time-limit`.
        pretrained: The encoder for text columns and images: "auto", "none", a name at huggingface.co, or a folder.
        seed: For the folds, the samples and the networks.
        strategy: The devices that networks train on, as with `--strategy`.
        unlabeled_value: A label that marks an unlabeled row, as None and NaN do; or "none".
        kinds: Overrides the inferred kind of a frame's columns, by name.
        date_order: "day-first" or "month-first", for dates such as 01/02/2024 where none shows the order.

    Attributes:
        classes_: The labels, in the order of `predict_proba`'s columns.
        keras_model_: The whole model, from raw rows to probabilities.
        encoder_: Its part from raw rows to the features that `transform` returns.
        report_: What report.json holds.
    """

    def __init__(
        self,
        model: str | Recipe = "auto",
        *,
        settings: Mapping[str, Any] | None = None,
        metric: MetricName = "accuracy",
        positive: Any = None,
        estimate: bool = False,
        seed: int = 0,
        time_limit: float | None = None,
        pretrained: str | PathLike[str] = "auto",
        strategy: StrategyName = "auto",
        unlabeled_value: Any = None,
        kinds: Mapping[str, str] | None = None,
        date_order: str | None = None,
    ) -> None:
        self.model = model
        self.settings = settings
        self.metric = metric
        self.positive = positive
        self.estimate = estimate
        self.seed = seed
        self.time_limit = time_limit
        self.pretrained = pretrained
        self.strategy = strategy
        self.unlabeled_value = unlabeled_value
        self.kinds = kinds
        self.date_order = date_order

    @python_terms()
    def fit(self, X: Any, y: Any = None, unlabeled: Any = None, groups: Any = None) -> Self:
        """`X` is an array, a sparse matrix, a frame, image files, or a folder whose subfolders can stand for `y`.

        `unlabeled` may also be a file, or a list of them. A group stays in one fold.
        """
        if self.strategy == "multi-worker":
            raise InputError("multi-worker training runs through the command `bbtf train`")
        job = Job.resolve(
            self.model,
            self.settings,
            metric=self.metric,
            positive=self.positive,
            estimate=self.estimate,
            seed=self.seed,
            time_limit=self.time_limit,
            pretrained=None if self.pretrained == "auto" else self.pretrained,
        )
        clock, resources = Clock(), Resources(make_strategy(self.strategy))
        if isinstance(X, pd.DataFrame) and X.columns.has_duplicates:
            raise InputError(f"X has two columns called {X.columns[X.columns.duplicated()][0]!r}.")
        x = X
        if isinstance(X, str | PathLike) and Path(X).is_dir():
            x = open_folder(Path(X))
            y = list(x.labels) if y is None else y
        elif not names_images(X):
            checked = X if isinstance(X, pd.DataFrame) else check_array(X, **_ARRAYS)
            x, y = validate_data(self, checked, y, skip_check_array=True)
        y = y if isinstance(y, pd.Series | list) else column_or_1d(y, warn=True)
        _refuse_sliced_pool(x, unlabeled)
        marker = None if self.unlabeled_value is None else str(self.unlabeled_value)
        options = ReadOptions(unlabeled_value=marker, kinds=dict(self.kinds or {}), date_order=self.date_order)
        data = from_arrays(x, y, unlabeled, options, groups=groups)
        self.run_ = Run.train(job, data, job.context(data, resources, clock))
        self.classes_ = class_values(y, data.classes)
        self.run_.config["class_values"] = _storable(self.classes_)
        return self

    @property
    def keras_model_(self) -> tf_keras.Model:
        return self.run_.model

    @property
    def encoder_(self) -> tf_keras.Model:
        return self.run_.signatures.encoder

    @property
    def report_(self) -> dict[str, Any]:
        return self.run_.report

    @python_terms()
    def predict(self, X: Any) -> np.ndarray:
        chosen = [self.run_.runner.answer(rows)[0] for rows in self._rows(X)]
        return self.classes_[np.concatenate(chosen)]

    @python_terms()
    def predict_proba(self, X: Any) -> np.ndarray:
        return np.concatenate([self.run_.runner.answer(rows)[1] for rows in self._rows(X)])

    @python_terms()
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label, or NaN if none has."""
        chosen = np.concatenate([self.run_.runner.answer(rows)[0] for rows in self._rows(X)])
        truth = class_indices(label_texts(y), self.run_.runner.classes, self.run_.runner.schema.unlabeled_value)
        if len(truth) != len(chosen):
            raise InputError(f"X has {len(chosen):,} rows, but y has {len(truth):,} values.")
        weights = (truth != UNLABELED) * (1 if sample_weight is None else np.asarray(sample_weight))
        return float(np.average(chosen == truth, weights=weights)) if weights.any() else np.nan

    @python_terms()
    def transform(self, X: Any) -> np.ndarray:
        """The features that the classifier's last layer sees."""
        return np.concatenate([self.run_.runner.embed(rows) for rows in self._rows(X)])

    @python_terms()
    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Writes a run folder, as `bbtf train` does."""
        check_is_fitted(self)
        with staged(Path(path), overwrite) as folder:
            self.run_.write(folder)

    def _rows(self, X: Any) -> Iterator[Rows]:
        check_is_fitted(self)
        schema = self.run_.runner.schema
        if not isinstance(X, pd.DataFrame | str | PathLike) and not schema.strings:
            X = check_array(X, **_ARRAYS)
            if (
                X.ndim == 2
                and schema.numbers is None
                and len(schema.shape) == 1
                and not hasattr(self, "feature_names_in_")
            ):
                validate_data(self, X, reset=False, skip_check_array=True)
        return read_rows(X, schema)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def load(path: str | PathLike[str]) -> Classifier:
    """A fitted `Classifier` from a run folder."""
    run = Run.load(Path(path))
    job = Job.resolve(config=run.config) if _importable(run.config["recipe"]) else None
    model = Classifier(
        job.recipe if job else run.config["model"],
        time_limit=run.config.get("time_limit"),
        **{key: run.config[key] for key in ("metric", "positive", "estimate", "seed")},
    )
    model.run_, model.classes_ = run, np.array(run.config.get("class_values") or _typed(run.config["classes"]))
    schema = run.runner.schema
    model.n_features_in_ = schema.sparse_width or schema.shape[0] + len(schema.strings)
    return model


def _refuse_sliced_pool(x: Any, unlabeled: Any) -> None:
    """Cross-validation cuts any argument of `fit` that is as long as X. Only the caller tells that from chance."""
    as_long = hasattr(unlabeled, "shape") and unlabeled.shape[:1] == getattr(x, "shape", ())[:1]
    callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    if as_long and "sklearn.model_selection._validation" in callers:
        raise InputError(
            "`unlabeled` has as many rows as X, so scikit-learn cuts it to each fold's rows. "
            "Pass it in a list, as unlabeled=[pool], which is left whole."
        )


def _importable(recipe: dict[str, Any]) -> bool:
    """Loading a run mustn't import a module that its config names."""
    return all(":" not in step["kind"] and "layer" not in step for step in [*recipe["features"], recipe["classifier"]])


def _storable(classes: np.ndarray) -> list[Any] | None:
    values = [value.item() if isinstance(value, np.generic) else value for value in classes]
    return values if all(isinstance(value, str | int | float) for value in values) else None


def _typed(labels: list[str]) -> list[Any]:
    """Labels from a file are text. They become numbers where that keeps their spelling."""
    for kind in (int, float):
        with suppress(ValueError):
            if all(str(kind(label)) == label for label in labels):
                return [kind(label) for label in labels]
    return labels
