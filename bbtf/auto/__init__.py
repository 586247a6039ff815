"""Decides what to fit, and fits it: facts about the data, a plan from those and a policy, folds, and a blend."""

from bbtf.auto.fit import Training
from bbtf.auto.policy import Auto, Policy

__all__ = ["Auto", "Policy", "Training"]
