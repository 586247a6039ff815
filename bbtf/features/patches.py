"""The patch pipeline of Coates, Lee and Ng (2011), around any learner of features for vectors."""

import base64
from dataclasses import replace
from functools import reduce
from typing import Literal

import numpy as np
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import PositiveFloat, PositiveInt

from bbtf import layers
from bbtf.errors import InputError
from bbtf.features.clusters import GaussianMixture, KMeans
from bbtf.features.pca import principal_axes
from bbtf.features.scaling import SAMPLE
from bbtf.features.sparse_filtering import SparseFiltering
from bbtf.features.sparse_units import SparseAutoencoder, SparseRbm
from bbtf.layers.patches import Contrast, PatchPool
from bbtf.training import Chain, Context, FeatureLearner, Fitted, Pool, Problem, apply

SCALE_IMAGES = 1000
"""The images whose pooled features set each feature's scale."""
SHOWN = 96


class Patches(FeatureLearner):
    """Learns from random patches, then encodes every patch of an image, sums over regions and standardizes.

    List it before the learner among a class's bases: `class PatchMine(Patches, Mine)`.
    """

    takes = "images"
    random = True
    size: PositiveInt = 6
    """A patch's side, in pixels."""
    stride: PositiveInt = 1
    """Pixels from one encoded patch to the next."""
    grid: PositiveInt = 2
    """Pooling regions along each side: 2 gives quadrants."""
    rows: PositiveInt = 100_000
    """Random patches to learn from."""
    contrast_floor: PositiveFloat = 0.0025
    """Added to a patch's variance before dividing by its root, as a share of the variance of all pixels."""
    whiten: Literal["pca", "zca", "off"] = "pca"
    """`zca` is the published form. `pca` leaves out the axes with under a tenth of `epsilon`, and encodes faster."""
    epsilon: PositiveFloat = 0.1
    """Added to each eigenvalue in whitening."""

    def fit(self, data: Problem, context: Context) -> Fitted:
        height, width = data.x.shape[1:3]
        if self.size > min(height, width):
            raise InputError(f"{self.kind()}.size is {self.size}, but the images are only {height} by {width}")
        images = data.pool.sample(SAMPLE)
        pixels = shared_scale(images[:SCALE_IMAGES])
        patches = self.sample(apply(pixels, images), context.rng())
        front: Chain = (Contrast(self.contrast_floor),)
        front += self.whitening(apply(front[0], patches))
        raw = replace(data, x=patches[:0], pool=Pool.of(patches, seed=context.seed))
        learned = super().fit(raw.through(*front), context.share(0.3))  # encoding the images can't be cut short
        encoder = [*front, *(learned if isinstance(learned, list | tuple) else [learned])]
        context.note(filters=self.picture(patches[:SAMPLE], encoder))
        pooling = PatchPool(encoder, self.size, stride=self.stride, grid=self.grid)
        return pixels, pooling, standardizing(apply(pooling, apply(pixels, images[:SCALE_IMAGES])))

    def sample(self, images: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        windows = sliding_window_view(images.reshape(*images.shape[:3], -1), (self.size, self.size), axis=(1, 2))
        places = tuple(rng.integers(count, size=self.rows) for count in windows.shape[:3])
        return np.moveaxis(windows[places], 1, -1).reshape(self.rows, -1)

    def picture(self, patches: np.ndarray, encoder: list) -> str:
        """For the report, as a PNG in base64: the mean of the patches that excite each unit most."""
        codes = reduce(lambda rows, layer: apply(layer, rows), encoder, patches)[:, :SHOWN]
        means = apply(encoder[0], patches)[np.argsort(-codes, axis=0)[:20]].mean(0)
        tiles = (means / (np.abs(means).max(1, keepdims=True) + 1e-9)).reshape(len(means), self.size, self.size, -1)
        tiles = tiles if tiles.shape[-1] == 3 else tiles.mean(-1, keepdims=True)
        tiles = np.pad(tiles, [(0, -len(tiles) % 16), (0, 1), (0, 1), (0, 0)], constant_values=1)
        grid = np.vstack([np.hstack(row) for row in tiles.reshape(-1, 16, *tiles.shape[1:])])
        return base64.b64encode(tf.io.encode_png(np.uint8(127.5 + 127 * grid)).numpy()).decode()

    def whitening(self, patches: np.ndarray) -> Chain:
        if self.whiten == "off":
            return ()
        center, width = patches.mean(0, dtype=np.float64).astype(np.float32), patches.shape[1]
        axes, variances = principal_axes(patches - center, width)
        matrix = axes / np.sqrt(variances + self.epsilon)
        strong = max(1, np.count_nonzero(variances > self.epsilon / 10))
        matrix = matrix @ axes.T if self.whiten == "zca" else matrix[:, :strong]
        centering = layers.Rescale().holding(width, center, np.ones(width))
        return centering, layers.Project(matrix.shape[1]).holding(width, matrix)


def shared_scale(images: np.ndarray) -> layers.Rescale:
    """One center and one scale for all pixels and channels."""
    center, spread, last = images.mean(dtype=np.float64), images.std(dtype=np.float64) or 1, images.shape[-1]
    return layers.Rescale().holding(last, np.full(last, center), np.full(last, 1 / spread))


def standardizing(features: np.ndarray) -> layers.Rescale:
    """With a floor under the variances, since a unit that was hardly ever on in the sample may be on later."""
    variances = features.var(0, dtype=np.float64)
    scale = (variances + (0.01 * variances.mean() or 1)) ** -0.5
    return layers.Rescale().holding(len(scale), features.mean(0), scale)


class PatchKMeans(Patches, KMeans):
    """The patch pipeline with k-means."""


class PatchGaussianMixture(Patches, GaussianMixture):
    """The patch pipeline with a Gaussian mixture."""


class PatchSparseAutoencoder(Patches, SparseAutoencoder):
    """The patch pipeline with a sparse autoencoder."""


class PatchSparseRbm(Patches, SparseRbm):
    """The patch pipeline with a sparse RBM."""


class PatchSparseFiltering(Patches, SparseFiltering):
    """The patch pipeline with sparse filtering."""
