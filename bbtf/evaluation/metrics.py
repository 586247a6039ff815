"""The scores that `--metric` can name, as fractions."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from scipy.stats import rankdata

MetricName = Literal["accuracy", "balanced_accuracy", "mcc", "auc", "map"]
METRICS: tuple[MetricName, ...] = get_args(MetricName)
POSITIVE_NAMES = ("1", "1.0", "true", "yes", "y", "good", "relevant")


@dataclass(frozen=True)
class Answers:
    """A model's answers beside the truth. A `y` past the last column is a class that the model doesn't know."""

    y: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray
    groups: np.ndarray | None = None

    def __getitem__(self, index: np.ndarray) -> "Answers":
        groups = None if self.groups is None else self.groups[index]
        return Answers(self.y[index], self.predicted[index], self.probabilities[index], groups)

    def confusion(self) -> np.ndarray:
        """Counts, with a row for each true class and a column for each predicted one."""
        size = max(self.probabilities.shape[1], self.y.max() + 1)
        return np.bincount(self.y * size + self.predicted, minlength=size * size).reshape(size, size)


@dataclass(frozen=True)
class Metric:
    name: MetricName = "accuracy"
    positive: int | None = None
    """The class that `map` ranks first."""

    def ungrouped(self) -> "Metric":
        """The nearest metric that needs no groups."""
        return Metric("auc") if self.name == "map" else self

    def __call__(self, answers: Answers) -> float:
        """NaN where the rows can't give this score."""
        if self.name == "auc":
            return auc(answers.y, answers.probabilities)
        if self.name == "map":
            if answers.groups is None or self.positive is None:
                return float("nan")
            positive = self.positive
            return mean_average_precision(answers.y == positive, answers.probabilities[:, positive], answers.groups)
        score = {"accuracy": accuracy, "balanced_accuracy": balanced_accuracy, "mcc": mcc}[self.name]
        return score(answers.confusion())


def positive_class(classes: tuple[str, ...], named: str | None) -> int | None:
    """The index of the named class, or of the second of two if its name says that it is the relevant one."""
    if named is not None:
        return classes.index(named) if named in classes else None
    return 1 if len(classes) == 2 and classes[1].lower() in POSITIVE_NAMES else None


def accuracy(confusion: np.ndarray) -> float:
    return float(np.trace(confusion) / confusion.sum())


def balanced_accuracy(confusion: np.ndarray) -> float:
    sizes = confusion.sum(1)
    return float(np.mean(np.diag(confusion)[sizes > 0] / sizes[sizes > 0]))


def mcc(confusion: np.ndarray) -> float:
    """Matthews' correlation for any number of classes; 0 where either side is constant."""
    shares = confusion / confusion.sum()
    true, predicted = shares.sum(1), shares.sum(0)
    spread = (1 - true @ true) * (1 - predicted @ predicted)
    return float((np.trace(shares) - true @ predicted) / np.sqrt(spread)) if spread > 1e-14 else 0.0


def auc(y: np.ndarray, probabilities: np.ndarray) -> float:
    """The area under the ROC curve of each class against the rest, averaged over the classes."""
    areas = []
    for index, column in enumerate(probabilities.T):
        inside = y == index
        count = int(inside.sum())
        if 0 < count < len(y):
            areas.append((rankdata(column)[inside].mean() - (count + 1) / 2) / (len(y) - count))
    return float(np.mean(areas)) if areas else float("nan")


def mean_average_precision(relevant: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> float:
    """A group with no relevant row counts as 0. Tied rows keep their order."""
    group = np.unique(groups, return_inverse=True)[1]
    order = np.lexsort((-scores, group))
    group, relevant = group[order], relevant[order]
    first = np.searchsorted(group, group)
    found = np.cumsum(relevant)
    precision = (found - (found - relevant)[first]) / (np.arange(len(group)) - first + 1)
    return float(np.mean(np.bincount(group, precision * relevant) / np.maximum(np.bincount(group, relevant), 1)))


def class_shares(y: np.ndarray, classes: int = 0) -> np.ndarray:
    """A class with no row counts as having one."""
    return np.maximum(np.bincount(y, minlength=classes), 1) / len(y)
