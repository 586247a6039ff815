"""The supervised network, which the semi-supervised ones extend."""

from typing import Any

import tensorflow as tf
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from bbtf import layers
from bbtf.layers.mlp import Activation
from bbtf.layers.noise import Noise
from bbtf.training import Batch, Context, Fitted, Method, Predictor, Problem, Schedule, train


class Network(Method):
    """Hidden layers under a softmax head, trained by cross-entropy.

    Args:
        body: The hidden layers.
        classes: The number of classes.
    """

    def __init__(self, body: layers.Mlp, classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.body, self.classes = body, classes
        self.head = layers.Head(classes, seed=None if body.seed is None else body.seed + len(body.hidden))

    def call(self, x: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        return self.head(self.body(x, training=training))

    def logits(self, x: tf.Tensor, noise: Noise | None = None) -> tf.Tensor:
        return self.head.logits(self.body(x, noise=noise))

    def objective(self, labeled: Batch, pool: Batch, step: tf.Tensor) -> tf.Tensor:
        return labeled.cross_entropy(self.logits(labeled.x, labeled.noise))


class Mlp(Predictor, Schedule):
    """A fully connected network, trained on the labeled rows alone."""

    hidden: tuple[PositiveInt, ...] = (512, 256)
    """The hidden layers' widths."""
    activation: Activation = "relu"
    """The hidden units' nonlinearity."""
    dropout: float = Field(0.4, ge=0, lt=1)
    """The share of the hidden units that are set to 0 in training."""
    input_dropout: float = Field(0.1, ge=0, lt=1)
    """The share of the inputs that are set to 0 in training."""
    max_norm: PositiveFloat | None = None
    """A limit on the length of each unit's incoming weights."""
    weight_decay: NonNegativeFloat = 0.05

    def body(self, seed: int, **options: Any) -> layers.Mlp:
        shared = self.model_dump(include={"activation", "dropout", "input_dropout", "max_norm"})
        return layers.Mlp(self.hidden, seed=seed, **shared, **options)

    def trained(self, data: Problem, context: Context) -> Network:
        """The trained Keras model. A subclass overrides this to train another kind."""

        def build() -> Network:
            return Network(self.body(context.seed), data.classes)

        return train(build, self, context, x=data.x, y=data.y, kind=data.classes)

    def fit(self, data: Problem, context: Context) -> Fitted:
        network = self.trained(data, context)
        return network.body, network.head
