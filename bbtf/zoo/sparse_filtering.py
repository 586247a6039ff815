"""Recipes on sparse filters, which won the challenge."""

from bbtf import features as f
from bbtf import models as m
from bbtf.zoo.entry import Entry, chain

NANDI = "Nandi's report on the ICML 2013 Black Box Challenge"
AXES = (f.Pca(components=150), f.Whiten(), f.Normalize())
"""Filters are learned far sooner, and better, on the pool's leading axes than on the raw columns."""
SELECTED = (*AXES, f.SparseFiltering(keep_input=True), f.Select(keep=0.4), f.Normalize())
SCALED = (*SELECTED, f.Standardize(scale="shared"))

RECIPES: dict[str, Entry] = {
    "sparse-filter-svm": Entry(
        "The 2013 winner: a vote of three linear SVMs on sparse filters that a forest selected.",
        chain(*SELECTED, into=m.LinearSvm(), members=3),
        "Thaler's entry in the ICML 2013 Black Box Challenge, on Ngiam et al. 2011, Sparse Filtering",
    ),
    "sparse-filter-mlp": Entry("Selected sparse filters under a network.", chain(*SCALED, into=m.Mlp()), NANDI),
    "sparse-filter-ensemble": Entry(
        "The mean of five networks, each on its own sparse filters.",
        chain(*SCALED, into=m.Mlp(steps=1000), members=5),
        "Romaszko's entry in the ICML 2013 Black Box Challenge, whose details are not known",
    ),
    "sparse-filter-pseudo-label": Entry(
        "Selected sparse filters under a network that learns its own labels for the pool.",
        chain(*SCALED, into=m.PseudoLabel(steps=2000, noise=0, dropout=0.4, input_dropout=0.1)),
        f"The hybrid proposed in {NANDI}",
    ),
}
