"""What a step is made from: its rows, its context and the one training loop."""

from bbtf.training.context import Context, Resources
from bbtf.training.loop import POOL_ROWS, train
from bbtf.training.method import Batch, Method
from bbtf.training.pool import Pool, apply
from bbtf.training.problem import Chain, Fitted, Problem
from bbtf.training.schedule import Schedule
from bbtf.training.settings import Settings
from bbtf.training.step import FeatureLearner, Predictor, Step

__all__ = [
    "POOL_ROWS",
    "Batch",
    "Chain",
    "Context",
    "FeatureLearner",
    "Fitted",
    "Method",
    "Pool",
    "Predictor",
    "Problem",
    "Resources",
    "Schedule",
    "Settings",
    "Step",
    "apply",
    "train",
]
