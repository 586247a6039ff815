"""The single-layer feature learners of Coates, Lee and Ng, on vectors and on the patches of images."""

from bbtf import features as f
from bbtf import models as m
from bbtf.features.clusters import GaussianMixture, KMeans
from bbtf.features.patches import (
    PatchGaussianMixture,
    PatchKMeans,
    PatchSparseAutoencoder,
    PatchSparseFiltering,
    PatchSparseRbm,
)
from bbtf.features.sparse_units import SparseAutoencoder, SparseRbm
from bbtf.training import FeatureLearner
from bbtf.zoo.entry import Entry, chain

PAPER = "Coates, Lee and Ng 2011, An Analysis of Single-Layer Networks in Unsupervised Feature Learning"


def on_vectors(features: str, learner: FeatureLearner) -> Entry:
    recipe = chain(f.Pca(components=100), f.Whiten(knee=10), learner, into=m.LinearSvm())
    return Entry(f"A linear SVM on {features}, learned from the whitened pool.", recipe, PAPER)


def on_patches(features: str, learner: FeatureLearner) -> Entry:
    summary = f"A linear SVM on {features} of each image's whitened patches, summed over its quadrants."
    return Entry(summary, chain(learner, into=m.LinearSvm()), PAPER)


RECIPES: dict[str, Entry] = {
    "kmeans-svm": on_vectors("triangle or hard k-means codes", KMeans()),
    "sparse-ae-svm": on_vectors("a sparse autoencoder's units", SparseAutoencoder()),
    "sparse-rbm-svm": on_vectors("a sparse RBM's units", SparseRbm()),
    "gmm-svm": on_vectors("a Gaussian mixture's posteriors", GaussianMixture()),
    "patch-kmeans": on_patches("k-means codes", PatchKMeans(units=1600)),
    "patch-sparse-ae": on_patches("the sparse autoencoder units", PatchSparseAutoencoder()),
    "patch-sparse-rbm": on_patches("the sparse RBM units", PatchSparseRbm()),
    "patch-gmm": on_patches("the Gaussian mixture posteriors", PatchGaussianMixture(units=400)),
    "patch-sparse-filter": on_patches("the sparse filtering features", PatchSparseFiltering(units=400, sets=1)),
}
