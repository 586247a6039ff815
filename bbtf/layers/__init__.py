"""Keras layers: forward passes only. Each works alone in any tf-keras model, and is saved with it."""

from bbtf.layers.base import Layer
from bbtf.layers.codes import Centroids, Memberships
from bbtf.layers.decision import Blend, Decision
from bbtf.layers.energies import PooledEnergies
from bbtf.layers.engineered import Pairwise, Pick, SortColumns
from bbtf.layers.gaussians import Gaussians
from bbtf.layers.inputs.categories import Categories, SameCategory
from bbtf.layers.inputs.columns import Encode, Impute, Reduce, SameNumber
from bbtf.layers.inputs.dates import Dates
from bbtf.layers.inputs.images import Decode
from bbtf.layers.inputs.ngrams import Ngrams
from bbtf.layers.inputs.sparse import SparseProduct
from bbtf.layers.inputs.text import Texts
from bbtf.layers.kernel import KernelHead
from bbtf.layers.ladder import Combinator, Rung
from bbtf.layers.mlp import Head, Mlp
from bbtf.layers.neighbors import Neighborhood
from bbtf.layers.patches import Contrast, PatchPool
from bbtf.layers.scaling import Piecewise, Project, Rescale, UnitLength
from bbtf.layers.sparse_filter import SparseFilter
from bbtf.layers.squash import Asinh
from bbtf.layers.trees import Trees
from bbtf.layers.votes import AllLevels, Snapshots, Votes

__all__ = [
    "AllLevels",
    "Asinh",
    "Blend",
    "Categories",
    "Centroids",
    "Combinator",
    "Contrast",
    "Dates",
    "Decision",
    "Decode",
    "Encode",
    "Gaussians",
    "Head",
    "Impute",
    "KernelHead",
    "Layer",
    "Memberships",
    "Mlp",
    "Neighborhood",
    "Ngrams",
    "Pairwise",
    "PatchPool",
    "Pick",
    "Piecewise",
    "PooledEnergies",
    "Project",
    "Reduce",
    "Rescale",
    "Rung",
    "SameCategory",
    "SameNumber",
    "Snapshots",
    "SortColumns",
    "SparseFilter",
    "SparseProduct",
    "Texts",
    "Trees",
    "UnitLength",
    "Votes",
]
