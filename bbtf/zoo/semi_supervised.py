"""Networks that learn from the pool: pseudo-labels, autoencoders and the ladder."""

from bbtf import features as f
from bbtf import models as m
from bbtf.zoo.entry import Entry, chain

LEE = "Lee 2013, Pseudo-Label: The Simple and Efficient Semi-Supervised Learning Method for Deep Neural Networks"
XIE = "Xie, Xu and Zhang 2013, Horizontal and Vertical Ensemble with Deep Representation for Classification"
VIEW = (f.BestView(), f.Standardize(scale="shared"))
"""The papers train on the raw columns. The leading axes are about ten times cheaper on wide data."""
AUTOENCODER = (*VIEW, f.DenoisingAutoencoder())

RECIPES: dict[str, Entry] = {
    "self-training": Entry(
        "Labels the pool and trains a new network on it, in rounds, until the labels settle.",
        chain(*VIEW, into=m.SelfTraining()),
        "Scudder 1965, Probability of Error of Some Adaptive Pattern-Recognition Machines",
    ),
    "pseudo-label": Entry(
        "A network that learns its own answers for the pool, with a rising weight.",
        chain(*VIEW, into=m.PseudoLabel()),
        LEE,
    ),
    "dae-pseudo-label": Entry(
        "Pseudo-labels, after pre-training as a denoising autoencoder.", chain(*VIEW, into=m.DaePseudoLabel()), LEE
    ),
    "entropy-min": Entry(
        "A network that must be sure about each pool row.",
        chain(*VIEW, into=m.EntropyMin()),
        "Grandvalet and Bengio 2004, Semi-supervised Learning by Entropy Minimization",
    ),
    "horizontal-voting": Entry(
        "A vote of a maxout network's late epochs, over a stacked denoising autoencoder.",
        chain(*AUTOENCODER, into=m.HorizontalVoting()),
        XIE,
    ),
    "vertical-voting": Entry(
        "A vote of classifiers on a maxout network's layers, over a stacked denoising autoencoder.",
        chain(*AUTOENCODER, into=m.VerticalVoting()),
        XIE,
    ),
    "horizontal-stacking": Entry(
        "A classifier on the answers of a maxout network's late epochs, over a stacked denoising autoencoder.",
        chain(*AUTOENCODER, into=m.HorizontalStacking()),
        XIE,
    ),
    "sae": Entry(
        "A supervised autoencoder: a network that also reconstructs the labeled rows and the pool.",
        chain(*VIEW, into=m.Sae()),
        "Le, Patterson and White 2018, Supervised Autoencoders",
    ),
    "ladder": Entry(
        "A ladder network: a classifier whose every level is also denoised by a decoder.",
        chain(*VIEW, into=m.Ladder()),
        "Rasmus, Valpola, Honkala, Berglund and Raiko 2015, Semi-Supervised Learning with Ladder Networks",
    ),
}
