"""Pseudo-labels after unsupervised pre-training (Lee 2013)."""

from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from bbtf.features.denoising import DenoisingAutoencoder
from bbtf.models.pseudo_label import PseudoLabel, PseudoLabelNetwork
from bbtf.training import Context, Problem


class DaePseudoLabel(PseudoLabel):
    """`pseudo-label`, with a first layer that starts as a denoising autoencoder of the pool."""

    hidden: tuple[PositiveInt, ...] = Field((512, 128), min_length=1)
    activation: Literal["relu", "sigmoid", "tanh"] = "relu"
    learning_rate: PositiveFloat = 0.002
    dae_steps: PositiveInt = 2000
    """The autoencoder's updates."""
    dae_masking: float = Field(0.5, ge=0, lt=1)
    """The share of its inputs that are set to 0."""
    dae_noise: NonNegativeFloat = 0.8
    """Its Gaussian noise, in deviations of a typical input. Lee has masking alone."""

    def pretrained(self, data: Problem, context: Context) -> list[np.ndarray]:
        """The first layer's weights. The pool remembers them, so they are trained once."""
        options = {"steps": self.dae_steps, "masking": self.dae_masking, "noise": self.dae_noise}
        autoencoder = DenoisingAutoencoder(hidden=self.hidden[:1], activation=self.activation, **options)
        return data.fit(autoencoder, context)[0].get_weights()

    def network(self, data: Problem, context: Context, pool: np.ndarray) -> PseudoLabelNetwork:
        network = super().network(data, context, pool)
        network(pool[:1])
        network.body.dense[0].set_weights(self.pretrained(data, context))
        return network

    def trained(self, data: Problem, context: Context) -> PseudoLabelNetwork:
        # Pre-train now: `network` is called inside the strategy's scope, where another network can't be trained.
        self.pretrained(data, context.share(0.4))
        return super().trained(data, context)
