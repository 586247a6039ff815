"""Ensembles from one network: across its late epochs, or across its layers (Xie, Xu and Zhang 2013)."""

from collections import deque
from dataclasses import replace
from typing import Literal

import numpy as np
import tf_keras
from pydantic import Field, PositiveInt

from bbtf.layers.mlp import Activation
from bbtf.layers.votes import AllLevels, Snapshots, Votes
from bbtf.models.linear import Logistic
from bbtf.models.network import Mlp, Network
from bbtf.training import Context, Fitted, Problem, apply, train


def with_weights(layer: tf_keras.layers.Layer, width: int, parts: list[list[np.ndarray]]) -> tf_keras.layers.Layer:
    """The layer, built for rows of this width, with the weights of each of its parts in turn."""
    layer(np.zeros((1, width), np.float32))
    layer.set_weights([weight for part in parts for weight in part])
    return layer


class Maxout(Mlp):
    """The network that each of these ensembles is taken from."""

    hidden: tuple[PositiveInt, ...] = Field((256, 128), min_length=1)
    activation: Activation = "maxout"
    dropout: float = Field(0.2, ge=0, lt=1)
    input_dropout: float = Field(0.35, ge=0, lt=1)


class HorizontalVoting(Maxout):
    """Averages the probabilities that one network gave at several points late in its training."""

    snapshots: PositiveInt = 10
    """How many points vote."""
    window: float = Field(0.5, gt=0, le=1)
    """The last share of the steps, over which they are spread."""
    decay: Literal["cosine", "none"] = "none"
    """How the learning rate falls. If it does, the late networks hardly differ."""

    def ensemble(self, data: Problem, context: Context, average: bool) -> tuple[Snapshots, Votes]:
        bodies: deque[list[np.ndarray]] = deque(maxlen=self.snapshots)
        heads: deque[list[np.ndarray]] = deque(maxlen=self.snapshots)

        def snapshot(network: Network, step: int) -> None:
            bodies.append(network.body.get_weights())
            heads.append(network.head.get_weights())

        def build() -> Network:
            return Network(self.body(context.seed), data.classes)

        every = max(int(self.window * self.steps / self.snapshots), 1)
        train(build, self, context, x=data.x, y=data.y, watch=snapshot, every=every)
        widths = [self.hidden[-1]] * len(heads)
        return (
            with_weights(Snapshots(len(bodies), self.hidden, activation=self.activation), data.width, list(bodies)),
            with_weights(Votes(widths, data.classes, average=average), sum(widths), list(heads)),
        )

    def fit(self, data: Problem, context: Context) -> Fitted:
        return self.ensemble(data, context, average=True)


class HorizontalStacking(HorizontalVoting):
    """Logistic regression on the probabilities that one network gave at several points late in its training."""

    def fit(self, data: Problem, context: Context) -> Fitted:
        votes = self.ensemble(data, context.share(0.7), average=False)
        return data.through(*votes).after(Logistic(), context=context).since(data)


class VerticalVoting(Maxout):
    """Averages logistic regressions, one on each hidden layer of a network and one on its input."""

    def fit(self, data: Problem, context: Context) -> Fitted:
        body = self.trained(data, context.share(0.6)).body
        levels = with_weights(AllLevels(self.hidden, activation=self.activation), data.width, [body.get_weights()])
        widths, heads = [data.width, *self.hidden], []
        for index, x in enumerate(np.split(apply(levels, data.x), np.cumsum(widths)[:-1], axis=1)):
            level_context = context.within(f"level {index}").share(1 / (len(widths) - index))
            (head,) = replace(data, x=x).fit(Logistic(), level_context)
            heads.append(head.get_weights())
        return levels, with_weights(Votes(widths, data.classes), sum(widths), heads)
