"""Classifiers. Each `Predictor` in `__all__` is a `kind` for config files; the others are their Keras models."""

from bbtf.models.boosting import Boosting
from bbtf.models.consistency import Consistency, ConsistencyNetwork
from bbtf.models.dae_pseudo_label import DaePseudoLabel
from bbtf.models.entropy_min import EntropyMin, EntropyNetwork
from bbtf.models.forest import Forest
from bbtf.models.gaussian_classes import Discriminant, GaussianClasses
from bbtf.models.kernel_ridge import KernelRidge
from bbtf.models.ladder import Ladder, LadderNetwork
from bbtf.models.linear import LinearSvm, Logistic, Majority
from bbtf.models.network import Mlp, Network
from bbtf.models.ngrams import NgramSvm
from bbtf.models.pseudo_label import PseudoLabel, PseudoLabelNetwork
from bbtf.models.sae import Sae, SupervisedAutoencoder
from bbtf.models.self_training import SelfTraining
from bbtf.models.taught import Taught
from bbtf.models.voting import HorizontalStacking, HorizontalVoting, VerticalVoting

__all__ = [
    "Boosting",
    "Consistency",
    "ConsistencyNetwork",
    "DaePseudoLabel",
    "Discriminant",
    "EntropyMin",
    "EntropyNetwork",
    "Forest",
    "GaussianClasses",
    "HorizontalStacking",
    "HorizontalVoting",
    "KernelRidge",
    "Ladder",
    "LadderNetwork",
    "LinearSvm",
    "Logistic",
    "Majority",
    "Mlp",
    "Network",
    "NgramSvm",
    "PseudoLabel",
    "PseudoLabelNetwork",
    "Sae",
    "SelfTraining",
    "SupervisedAutoencoder",
    "Taught",
    "VerticalVoting",
]
