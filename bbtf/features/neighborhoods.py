"""Describes a row by its place in the pool's neighbor graph."""

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from sklearn.preprocessing import normalize

from bbtf import layers
from bbtf.features.structure.graph import cluster_places, random_walk
from bbtf.features.structure.neighbors import Index
from bbtf.features.structure.teacher import length
from bbtf.training import Context, FeatureLearner, Fitted, Problem


class GraphFeatures(FeatureLearner):
    """Gives each row, and beside it the mean of some values of its nearest pool rows. The model stores those rows."""

    random = False
    rows: int = Field(5000, ge=2)
    """Pool rows in the graph, at most."""
    neighbors: PositiveInt = 10
    """Of each row."""
    weight: PositiveFloat = 0.7
    """The length of the values, beside the row itself at length 1."""

    def values(self, rows: np.ndarray, neighbors: np.ndarray, classes: int) -> np.ndarray:
        raise NotImplementedError

    def fit(self, data: Problem, context: Context) -> Fitted:
        rows = data.pool.sample(self.rows)
        rows = rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]  # copies would be each other's neighbors
        if (count := min(self.neighbors, len(rows) - 1)) < 1:
            return ()
        values = self.values(rows, Index(rows, False).search(rows, count + 1)[:, 1:], data.classes)
        layer = layers.Neighborhood(len(rows), values.shape[1], count, float(1 / length(rows) / self.weight))
        return layer.holding(data.width, rows, np.sum(rows**2, axis=1) / 2, values)


class ClusterPlaces(GraphFeatures):
    """Adds a row's place among the Laplacian eigenvectors of the pool's graph, where a cluster falls together."""

    def values(self, rows: np.ndarray, neighbors: np.ndarray, classes: int) -> np.ndarray:
        return cluster_places(neighbors, min(2 * classes, 60))


class Diffusion(GraphFeatures):
    """Adds the mean of the rows that a random walk on the pool's neighbor graph reaches. Center the rows first."""

    rows: int = Field(10_000, ge=2)
    neighbors: PositiveInt = 20
    weight: PositiveFloat = 1.3
    steps: PositiveInt = 15
    """Of the walk."""
    restart: float = Field(0.05, ge=0, le=1)
    """The chance at each step that it starts again from its own row."""

    def values(self, rows: np.ndarray, neighbors: np.ndarray, classes: int) -> np.ndarray:
        walk, reached = random_walk(neighbors, 0.5), rows
        for _ in range(self.steps):
            reached = (1 - self.restart) * (walk @ reached) + self.restart * rows
        return normalize(reached)
