"""What the zoo knows about one recipe."""

from dataclasses import dataclass

from bbtf.recipe import Recipe
from bbtf.training import FeatureLearner, Predictor


@dataclass(frozen=True)
class Entry:
    summary: str
    recipe: Recipe
    paper: str | None = None


def chain(*features: FeatureLearner, into: Predictor, members: int = 1, folds: int = 5) -> Recipe:
    return Recipe(features=features, classifier=into, members=members, folds=folds)
