"""A consistency network that starts from a teacher's guesses, and whose rows move along learned warps."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Literal

import numpy as np
import tensorflow as tf
from pydantic import Field, NonNegativeFloat, NonNegativeInt

from bbtf import layers
from bbtf.errors import Declined
from bbtf.features.metric import LearnedMetric, layers_of
from bbtf.features.structure.graph import GRAPH_ROWS, WARPS, Graph
from bbtf.features.structure.neighbors import neighbor_distance
from bbtf.features.structure.teacher import Teacher
from bbtf.features.structure.warps import orthonormal
from bbtf.layers.noise import Noise
from bbtf.models.consistency import Consistency, ConsistencyNetwork
from bbtf.training import Batch, Chain, Context, Fitted, Problem, apply, ridge, train
from bbtf.training.packing import fingerprint

TEMPERATURE, POOL_WEIGHT = 0.5, 2.0
"""The temperature that sharpens the network's own targets, and the weight of the pool's loss."""
TEACHER_ROWS = 4000
"""Labeled rows that the teacher is fitted to, at most."""
WEAK_ERROR = 0.75
"""A teacher is weak if kernel ridge leaves more than this share of the labels' variance unexplained. The network then
keeps to the teacher's targets, because on its own it can collapse to one class."""


class TaughtNetwork(ConsistencyNetwork):
    """A pool row ends with the teacher's probabilities. Their part in its target falls to `floor` over `fade` steps.

    Each step draws one mixture of the `count` matrices in `warps`, and moves each row along it by its own amount.
    """

    def __init__(
        self,
        body: layers.Mlp,
        classes: int,
        *,
        width: int,
        count: int,
        noise: float,
        push: float,
        entropy: float,
        ramp: float,
        **kwargs: Any,
    ) -> None:
        super().__init__(body, classes, noise=noise, push=push, entropy=entropy, ramp=ramp, **kwargs)
        self.width, self.count = width, count
        self.fade, self.floor, self.warps = (
            self.add_weight(name, shape=shape, initializer="zeros", trainable=False)
            for name, shape in (("fade", ()), ("floor", ()), ("warps", (count, width * width)))
        )

    def targets(self, pool: Batch, step: tf.Tensor) -> tuple[Batch, tf.Tensor]:
        x, guessed = pool.x[:, : self.width], pool.x[:, self.width :]
        share = tf.maximum(1 - (step + 1) / tf.maximum(self.fade, 1), self.floor)
        return replace(pool, x=x), share * guessed + (1 - share) * tf.nn.softmax(self.logits(x) / TEMPERATURE)

    def pool_weight(self, step: tf.Tensor) -> tf.Tensor:
        return POOL_WEIGHT * super().pool_weight(step)

    def perturbed(self, batch: Batch, step: tf.Tensor) -> tf.Tensor:
        x = super().perturbed(batch, step)
        if not self.count:
            return x
        mixture = Noise(tf.bitcast(step, tf.int32)[None]).normal(self.count) / self.count**0.5
        warp = tf.reshape(tf.matmul(mixture, self.warps), (self.width, self.width))
        return x + batch.noise.normal(1) * tf.matmul(batch.x, warp)


@dataclass(frozen=True)
class Guidance:
    """What a network starts from: the learned metric if any, and a teacher's probabilities for the pool's rows."""

    metric: Chain
    sign_blind: bool
    guesses: np.ndarray


class Taught(Consistency):
    """A consistency network that starts from a teacher's guesses and learns its own augmentation. Put it after `pca`.

    The teacher is kernel ridge regression, on a spectral embedding of the pool's neighbor graph too if that helps.
    """

    not_compiled = Consistency.not_compiled | {"steps", "fade", "floor", "metric", "warp_length", "needs_metric"}
    noise: NonNegativeFloat = 0.5
    ramp: float = Field(0.0, ge=0, le=1)
    fade: float = Field(0.3, ge=0, le=1)
    """The share of the steps over which the network's own answers replace the teacher's."""
    floor: float = Field(0.0, ge=0, le=1)
    """The teacher's share of the targets after that. At 1 the network copies it. With a weak teacher, 0 acts as 1."""
    warps: NonNegativeInt = WARPS
    """How many warps are learned: linear maps that move a row toward its neighbors, as data augmentation."""
    warp_length: NonNegativeFloat = 0.7
    """Their length, in distances to the fifth neighbor."""
    metric: Literal["always", "helpful"] = "helpful"
    """When to apply `learned-metric` first. It is a part of this step, since warps are best learned without it."""
    needs_metric: bool = False
    """Decline the job where the metric is skipped. A network that can leave its teacher does better on such data."""
    rows: int = Field(GRAPH_ROWS, ge=2)
    """Pool rows to train on, at most."""

    def guidance(self, data: Problem, context: Context) -> Guidance:
        """The metric and the teacher's guesses, computed once for all networks on the same rows."""
        key = (Guidance, self.metric, self.rows, self.sign_blind, fingerprint(data.x, data.y))
        return data.pool.once(key, lambda: self._guidance(data, context))

    def _guidance(self, data: Problem, context: Context) -> Guidance:
        sign_blind = self.is_sign_blind(data)
        key = (len(data.pool), data.fold, self.metric, self.rows, sign_blind, data.x, data.y)

        def matrix() -> np.ndarray:
            found = data.fit(LearnedMetric(when=self.metric, graph_rows=self.rows), replace(context, notes={}))
            return found[0].get_weights()[0] if found else np.zeros(0)

        def guesses() -> np.ndarray:
            sample = np.sort(np.random.default_rng(0).permutation(len(data.y))[:TEACHER_ROWS])
            teacher = Teacher(data.subset(sample), "sign-blind" if sign_blind else "rbf", self.rows, context)
            return teacher.guesses(data.through(*metric).subset(sample))

        learned = context.checkpointed(("metric", *key), matrix)
        metric = layers_of(learned, data.pool.sample(self.rows)) if learned.size else ()
        return Guidance(metric, sign_blind, context.checkpointed(("guesses", *key), guesses))

    def unit_warps(self, data: Problem, guidance: Guidance, pool: np.ndarray, context: Context) -> np.ndarray:
        """The warps as they act after the metric, each moving rows by 1 on average."""
        graph = Graph.of(data.pool, self.rows, guidance.sign_blind, context)
        warps = np.zeros((data.width, self.warps, data.width), np.float32)  # columns outside the graph don't move
        warps[np.ix_(graph.columns, np.arange(self.warps), graph.columns)] = graph.warps(self.warps)
        if guidance.metric:
            matrix = guidance.metric[0].get_weights()[0]
            warps = np.tensordot(np.linalg.pinv(matrix), warps @ matrix, 1)
        return orthonormal(warps, pool[:1000]).transpose(1, 0, 2).reshape(self.warps, -1)

    def fit(self, data: Problem, context: Context) -> Fitted:
        guidance = self.guidance(data, context)
        if self.needs_metric and not guidance.metric:
            raise Declined("needs_metric is set, but the pool's clusters separate the classes without a metric")
        return self.learn(data, guidance, context)

    def learn(self, data: Problem, guidance: Guidance, context: Context) -> Chain:
        """Trains the network. `guidance` may come from any teacher, and has guesses for the pool's first `rows`."""
        stretched = data.through(*guidance.metric)
        pool = stretched.pool.sample(self.rows)
        distance = neighbor_distance(pool, guidance.sign_blind)
        warps = None
        if self.warps and len(pool) > 1:
            warps = self.warp_length * distance * self.unit_warps(data, guidance, pool, context)
        weak = (
            not self.floor and ridge.trial(data).error > WEAK_ERROR * ridge.targets(data.y, data.classes).var(0).sum()
        )
        floor = 1.0 if weak else self.floor
        context.note(sign_blind=guidance.sign_blind, distance=distance, metric=bool(guidance.metric), floor=floor)
        if held := context.held:
            x = reduce(lambda rows, layer: apply(layer, rows), guidance.metric, held.x)
            context = replace(context, held=replace(held, train_x=stretched.x, x=x))

        def build() -> TaughtNetwork:
            body = self.body(context.seed, normalize=True, sign_blind=guidance.sign_blind)
            options = self.model_dump(include={"noise", "push", "entropy"}) | {"ramp": self.ramp * self.steps}
            network = TaughtNetwork(body, data.classes, width=data.width, count=self.warps, **options)
            network.unit.assign(distance)
            network.fade.assign(self.fade * self.steps)
            network.floor.assign(floor)
            if warps is not None:
                network.warps.assign(warps)
            return network

        rows, kind = np.hstack([pool, guidance.guesses]), (guidance.sign_blind, data.classes, self.ramp * self.steps)
        network = train(build, self, context, x=stretched.x, y=data.y, pool=rows, kind=kind)
        return *guidance.metric, network.body, network.head
