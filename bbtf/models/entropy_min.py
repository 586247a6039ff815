"""Entropy minimization (Grandvalet and Bengio 2004)."""

from typing import ClassVar, Literal

import tensorflow as tf
from pydantic import NonNegativeFloat

from bbtf.models.pseudo_label import PseudoLabel, PseudoLabelNetwork
from bbtf.training import Batch


class EntropyNetwork(PseudoLabelNetwork):
    """The pool's loss is the entropy of its predictions, which are soft pseudo-labels that get a gradient too."""

    def pool_loss(self, pool: Batch, step: tf.Tensor) -> tf.Tensor:
        logits = self.noisy_logits(pool)
        log_p = tf.nn.log_softmax(logits)
        self.update_lift(tf.one_hot(tf.argmax(logits, axis=1), self.classes), logits, pool, step)
        return -pool.mean(self.confident(logits) * tf.exp(log_p) * (log_p + self.lift))


class EntropyMin(PseudoLabel):
    """A network that is asked to be sure about each pool row. The paper has no noise, ramp, threshold or floor."""

    method: ClassVar[type[PseudoLabelNetwork]] = EntropyNetwork
    alpha: NonNegativeFloat = 1.0
    """The weight of the entropy at the end of the ramp."""
    link: Literal["softmax"] = "softmax"
    """The entropy is that of a softmax."""
