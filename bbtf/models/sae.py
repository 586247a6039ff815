"""The supervised autoencoder (Le, Patterson and White 2018)."""

from typing import Any

import tensorflow as tf
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from bbtf import layers
from bbtf.layers.mlp import dense
from bbtf.models.network import Mlp, Network
from bbtf.training import POOL_ROWS, Batch, Context, Problem, train


class SupervisedAutoencoder(Network):
    """A classifier whose last hidden layer must also reconstruct each row, labeled or not, through a mirrored decoder.

    Args:
        body: The encoder.
        classes: The number of classes.
        class_weight: The weight of the cross-entropy.
        reconstruction_weight: The weight of the squared error, which is a mean over rows and columns.
    """

    batch_statistics = True

    def __init__(
        self,
        body: layers.Mlp,
        classes: int,
        *,
        class_weight: float = 0.1,
        reconstruction_weight: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(body, classes, **kwargs)
        self.class_weight, self.reconstruction_weight = class_weight, reconstruction_weight

    def build(self, shape: tf.TensorShape) -> None:
        hidden, depth = list(self.body.hidden), len(self.body.hidden)
        seeds = [None if self.body.seed is None else self.body.seed + offset for offset in (depth + 1, 2 * depth)]
        self.decoder = layers.Mlp(hidden[-2::-1], activation=self.body.activation, seed=seeds[0])
        self.columns = dense(shape[-1], seeds[1])
        self.reconstruct(tf.zeros((1, shape[-1])))
        super().build(shape)

    def reconstruct(self, x: tf.Tensor) -> tf.Tensor:
        return self.columns(self.decoder(self.body(x)))

    def objective(self, labeled: Batch, pool: Batch, step: tf.Tensor) -> tf.Tensor:
        if not self.reconstruction_weight:
            return self.class_weight * super().objective(labeled, pool, step)
        rows = labeled.joined(pool)
        code = self.body(rows.x, noise=rows.noise)
        error = rows.mean(tf.reduce_mean(tf.square(self.columns(self.decoder(code)) - rows.x), axis=1))
        cross_entropy_loss = labeled.cross_entropy(self.head.logits(code[: tf.shape(labeled.x)[0]]))
        return self.class_weight * cross_entropy_loss + self.reconstruction_weight * error


class Sae(Mlp):
    """A network that also reconstructs the labeled rows and the pool from its last hidden layer. Standardize first."""

    hidden: tuple[PositiveInt, ...] = (256, 128, 32)
    """The encoder's widths. The decoder mirrors them."""
    steps: PositiveInt = 3000
    learning_rate: PositiveFloat = 0.007
    dropout: float = Field(0.1, ge=0, lt=1)
    input_dropout: float = Field(0.2, ge=0, lt=1)
    """The whole row is the target, so this makes the autoencoder a denoising one. The paper has no dropout."""
    class_weight: PositiveFloat = 0.1
    """The weight of the cross-entropy."""
    reconstruction_weight: NonNegativeFloat = 1.0
    """The weight of the mean squared error. At 0 the decoder is unused."""
    use_pool: bool = True
    """Reconstruct the pool too. The paper has labeled rows alone."""

    def trained(self, data: Problem, context: Context, **options: Any) -> SupervisedAutoencoder:
        """`options` are those of `train`."""

        def build() -> SupervisedAutoencoder:
            weights = self.model_dump(include={"class_weight", "reconstruction_weight"})
            return SupervisedAutoencoder(self.body(context.seed), data.classes, **weights)

        pool = data.pool.sample(POOL_ROWS) if self.use_pool else None
        return train(build, self, context, x=data.x, y=data.y, pool=pool, **options)
