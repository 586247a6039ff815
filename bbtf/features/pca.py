"""Principal axes and whitening."""

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from sklearn.utils.extmath import randomized_svd

from bbtf import layers
from bbtf.features.scaling import SAMPLE, Scale, rescaling
from bbtf.training import Context, FeatureLearner, Fitted, Problem, apply


def principal_axes(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` axes through the origin, as columns, and the mean square along each. Empty axes are left out."""
    if rows.shape[1] <= max(3 * count, 600):
        variances, axes = np.linalg.eigh((rows.T @ rows).astype(np.float64) / len(rows))
        variances, axes = variances[::-1][:count], axes[:, ::-1][:, :count]
    else:
        _, lengths, transposed = randomized_svd(rows, count, n_oversamples=20, n_iter=2, random_state=0)
        variances, axes = lengths.astype(np.float64) ** 2 / len(rows), transposed.T
    kept = max(1, int(np.sum(variances > 1e-7 * variances[0])))
    return axes[:, :kept].astype(np.float32), np.maximum(variances[:kept], 1e-30)


def unit_variance(scale: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """`scale` times the one number that brings the columns' mean variance to 1."""
    return scale / np.sqrt(np.mean(scale**2 * variances))


class Pca(FeatureLearner):
    """Projects rows on the pool's leading principal axes, scaled together to a mean variance of 1."""

    random = False
    components: PositiveInt = 256
    """Axes kept, at most."""
    scale: Scale = "auto"
    """How the columns are scaled first; see `standardize`."""
    contrast: bool = False
    """Fit the axes again with each row divided by its whitened length, so that long rows don't dominate them."""

    def fit(self, data: Problem, context: Context) -> Fitted:
        sample = data.pool.sample(SAMPLE)
        rescale = rescaling(sample, self.scale)
        rows = apply(rescale, sample)
        axes, variances = principal_axes(rows, self.components)
        if self.contrast:
            middle = slice(min(10, len(variances) // 10), 100)
            contrast = np.linalg.norm(rows @ (axes / np.sqrt(variances, dtype=np.float32))[:, middle], axis=1)
            axes, _ = principal_axes(rows / (contrast[:, None] + 1e-3 * contrast.mean() + 1e-20), self.components)
        matrix = axes * unit_variance(np.ones(len(axes.T)), np.mean((rows @ axes) ** 2, axis=0) + 1e-30)
        return rescale, layers.Project(matrix.shape[1]).holding(data.width, matrix)


class Whiten(FeatureLearner):
    """After `pca`: evens out the leading axes, and leaves the weak ones weak.

    Axis i is scaled by (variance i + variance of the knee)^-1/2.
    """

    random = False
    knee: NonNegativeInt = 20
    """About how many axes are evened out."""
    axes: PositiveInt | None = None
    """Keep only this many leading axes."""
    unit_rows: bool = False
    """Take the variances from rows scaled to length 1, as they will be if `normalize` follows."""

    def fit(self, data: Problem, context: Context) -> Fitted:
        squares = data.pool.sample(SAMPLE) ** 2 + np.float32(1e-20)
        if self.unit_rows:
            weights = 1 / np.mean(squares / squares.mean(0), axis=1)
            variances = np.average(squares, axis=0, weights=np.minimum(weights, 100 * np.median(weights)))
        else:
            variances = squares.mean(0)
        scale = (variances + np.sort(variances)[::-1][min(self.knee, data.width - 1)]) ** -0.5
        kept = slice(self.axes)
        matrix = np.eye(data.width)[:, kept] * unit_variance(scale[kept], squares.mean(0)[kept])
        return layers.Project(matrix.shape[1]).holding(data.width, matrix)


class Zca(FeatureLearner):
    """Whitens, then rotates back to the original columns."""

    random = False
    epsilon: PositiveFloat = 5.0
    """Added to each eigenvalue, as a share of the columns' mean variance."""

    def fit(self, data: Problem, context: Context) -> Fitted:
        sample = data.pool.sample(2 * SAMPLE)
        rescale = rescaling(sample, "auto")
        axes, variances = principal_axes(apply(rescale, sample), data.width)
        matrix = (axes / np.sqrt(variances + self.epsilon, dtype=np.float32)) @ axes.T
        return rescale, layers.Project(data.width).holding(data.width, matrix)
