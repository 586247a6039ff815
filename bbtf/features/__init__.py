"""Feature learners: rows in, a fitted layer out. Each name in `__all__` is a `kind` for config files."""

from bbtf.features.clusters import GaussianMixture, KMeans
from bbtf.features.column_weights import ColumnWeights
from bbtf.features.columns import Columns
from bbtf.features.denoising import DenoisingAutoencoder
from bbtf.features.energies import Energies, EvenEnergies
from bbtf.features.engineered import Differences, Equal, Keep, Products, Ratios, Sorted
from bbtf.features.metric import LearnedMetric
from bbtf.features.neighborhoods import ClusterPlaces, Diffusion
from bbtf.features.own_layer import KerasLayer
from bbtf.features.patches import (
    PatchGaussianMixture,
    PatchKMeans,
    PatchSparseAutoencoder,
    PatchSparseFiltering,
    PatchSparseRbm,
)
from bbtf.features.pca import Pca, Whiten, Zca
from bbtf.features.pretrained import Pretrained
from bbtf.features.scaling import Normalize, Quantiles, Standardize
from bbtf.features.select import Select
from bbtf.features.sparse_filtering import SparseFiltering
from bbtf.features.sparse_units import SparseAutoencoder, SparseRbm
from bbtf.features.squash import Squash
from bbtf.features.table_view import Correlated, Profile, StrongAxes, TableView, TfIdf
from bbtf.features.view import BestView

__all__ = [
    "BestView",
    "ClusterPlaces",
    "ColumnWeights",
    "Columns",
    "Correlated",
    "DenoisingAutoencoder",
    "Differences",
    "Diffusion",
    "Energies",
    "Equal",
    "EvenEnergies",
    "GaussianMixture",
    "KMeans",
    "Keep",
    "KerasLayer",
    "LearnedMetric",
    "Normalize",
    "PatchGaussianMixture",
    "PatchKMeans",
    "PatchSparseAutoencoder",
    "PatchSparseFiltering",
    "PatchSparseRbm",
    "Pca",
    "Pretrained",
    "Products",
    "Profile",
    "Quantiles",
    "Ratios",
    "Select",
    "Sorted",
    "SparseAutoencoder",
    "SparseFiltering",
    "SparseRbm",
    "Squash",
    "Standardize",
    "StrongAxes",
    "TableView",
    "TfIdf",
    "Whiten",
    "Zca",
]
