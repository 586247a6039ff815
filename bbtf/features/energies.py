"""Recovers local filters after any linear mixing of the columns, and pools their energies."""

import numpy as np
from pydantic import NonNegativeInt, PositiveInt
from sklearn.preprocessing import normalize

from bbtf import layers
from bbtf.features.pca import Whiten, principal_axes
from bbtf.features.scaling import Normalize
from bbtf.training import Context, FeatureLearner, Fitted, Problem, budget

ROWS, ROWS_PER_COMPONENT = 48_000, 100
BATCH, LEARNING_RATE, MOMENTUM = 3000, 0.5, 0.9
PLAIN_KNEE = 3
"""The `knee` of `whiten` for the axes that are passed on."""


def independent_filters(x: np.ndarray, steps: int, context: Context) -> np.ndarray:
    """Independent component analysis: the rotation of whitened rows that makes their values sparsest.

    By gradient steps with momentum, which get further than FastICA does in the same time.
    """
    scale = 1 / (x.std(0) + 1e-20)
    rows = normalize(x * scale)  # Otherwise the filters would fit a few long rows.
    axes, variances = principal_axes(rows, x.shape[1])
    whitening = axes / np.sqrt(variances, dtype=np.float32)
    rows, rng, identity = rows @ whitening, context.rng(), np.eye(len(variances), dtype=np.float32)
    rotation, velocity = np.linalg.qr(rng.standard_normal(identity.shape, np.float32))[0], np.zeros_like(identity)
    for step in budget.rounds(context, steps):
        start = rng.integers(max(len(rows) - BATCH, 1))
        responses = rows[start : start + BATCH] @ rotation
        gradient = responses.T @ np.tanh(2 * responses) / len(responses)
        velocity = MOMENTUM * velocity + gradient.T - gradient
        move = LEARNING_RATE * min(1, 2 - 2 * step / steps) * velocity
        rotation = rotation + rotation @ (move / max(1, np.abs(move).sum(0).max() / 4))
        rotation = rotation @ (1.5 * identity - 0.5 * (rotation.T @ rotation))  # A Newton step keeps it orthogonal.
    return scale[:, None] * whitening @ rotation


class Energies(FeatureLearner):
    """After `pca`: finds independent filters, and gives the energy in each one's neighborhood beside the rows.

    Filters are neighbors if they tend to be strong in the same rows. For images and sounds, however their values were
    mixed, those are edges near each other, and their summed energy hardly changes with a small shift.
    """

    lengthy = True
    components: PositiveInt = 256
    """Filters in the finest set, at most; one for every 100 pool rows."""
    sets: PositiveInt = 2
    """Sets of filters. Each has half the filters of the next, learned from as many of the leading axes."""
    neighbors: PositiveInt = 8
    """Filters in a neighborhood."""
    steps: PositiveInt = 300
    """Updates of each set."""
    plain: NonNegativeInt = 128
    """Leading axes that are passed on."""

    def fit(self, data: Problem, context: Context) -> Fitted:
        rows = data.pool.sample(ROWS)
        finest = min(self.components, data.width, len(rows) // ROWS_PER_COMPONENT)
        sets = []
        for halvings in reversed(range(self.sets)):
            found = independent_filters(rows[:, : max(finest >> halvings, 1)], self.steps, context.share(0.3**halvings))
            sets.append(np.pad(found, [(0, data.width - len(found)), (0, 0)]))
        filters = np.hstack(sets)
        responses, units = rows[:20_000] @ filters, filters.shape[1]
        strengths = np.abs(normalize(responses))
        strengths = normalize(strengths - strengths.mean(0), axis=0)
        groups = np.zeros((units, units), np.float32)
        np.put_along_axis(groups, np.argsort(-(strengths.T @ strengths), axis=0)[: self.neighbors], 1, axis=0)

        (whiten,) = data.fit(Whiten(knee=PLAIN_KNEE, unit_rows=True), context)
        matrix = np.hstack([filters, whiten.get_weights()[0][:, : self.plain]])
        pooling = layers.PooledEnergies(units).holding(matrix.shape[1], groups, np.zeros(units))
        pooling.center.assign(np.mean(pooling.roots(responses), axis=0))
        return layers.Project(matrix.shape[1]).holding(data.width, matrix), pooling


class EvenEnergies(FeatureLearner):
    """After `best-view`: if that chose energies, whitens them, so that a network's noise reaches all axes evenly."""

    random = False

    def fit(self, data: Problem, context: Context) -> Fitted:
        if not any(isinstance(layer, layers.PooledEnergies) for layer in data.chain):
            return ()
        return data.after(Whiten(knee=20), Normalize(), context=context).since(data)
