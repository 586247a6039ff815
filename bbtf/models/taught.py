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
TEACHER_ROWS = 4000
WEAK = 0.75
"""Where a kernel model leaves more of the labels' variance than this, a network on its own can end with one class."""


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
        x, taught = pool.x[:, : self.width], pool.x[:, self.width :]
        share = tf.maximum(1 - (step + 1) / tf.maximum(self.fade, 1), self.floor)
        return replace(pool, x=x), share * taught + (1 - share) * tf.nn.softmax(self.logits(x) / TEMPERATURE)

    def pool_weight(self, step: tf.Tensor) -> tf.Tensor:
        return POOL_WEIGHT * super().pool_weight(step)

    def moved(self, batch: Batch, step: tf.Tensor) -> tf.Tensor:
        x = super().moved(batch, step)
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
    """A consistency network with a start and with moves that come from the pool's neighbor graph. Put it after `pca`.

    Its teacher is kernel ridge regression, on the graph's clusters too if that helps.
    """

    not_compiled = Consistency.not_compiled | {"steps", "fade", "floor", "metric", "warp_length", "needs_metric"}
    noise: NonNegativeFloat = 0.5
    ramp: float = Field(0.0, ge=0, le=1)
    fade: float = Field(0.3, ge=0, le=1)
    """The share of the steps over which the network's own answers replace the teacher's."""
    floor: float = Field(0.0, ge=0, le=1)
    """The teacher's part in the targets after that. At 1 the network copies it; so does 0 with a weak teacher."""
    warps: NonNegativeInt = WARPS
    """Kinds of move that are learned from pairs of neighbors."""
    warp_length: NonNegativeFloat = 0.7
    """Their length, in distances to the fifth neighbor."""
    metric: Literal["always", "helpful"] = "helpful"
    """When to apply `learned-metric` first. It is a part of this step, since warps are best learned without it."""
    needs_metric: bool = False
    """Decline the job where the metric isn't helpful: there clusters are classes, and a free network does better."""
    rows: int = Field(GRAPH_ROWS, ge=2)
    """The sample of the pool."""

    def guidance(self, data: Problem, context: Context) -> Guidance:
        """Networks on the same rows share it."""
        key = (Guidance, self.metric, self.rows, self.sign_blind, fingerprint(data.x, data.y))
        return data.pool.once(key, lambda: self._guidance(data, context))

    def _guidance(self, data: Problem, context: Context) -> Guidance:
        sign_blind = self.is_sign_blind(data)
        key = (len(data.pool), data.fold, self.metric, self.rows, sign_blind, data.x, data.y)

        def matrix() -> np.ndarray:
            found = data.fit(LearnedMetric(when=self.metric, graph_rows=self.rows), replace(context, notes={}))
            return found[0].get_weights()[0] if found else np.zeros(0)

        def guesses() -> np.ndarray:
            few = np.sort(np.random.default_rng(0).permutation(len(data.y))[:TEACHER_ROWS])
            teacher = Teacher(data.subset(few), "sign-blind" if sign_blind else "rbf", self.rows, context)
            return teacher.guesses(data.through(*metric).subset(few))

        learned = context.checkpointed(("metric", *key), matrix)
        metric = layers_of(learned, data.pool.sample(self.rows)) if learned.size else ()
        return Guidance(metric, sign_blind, context.checkpointed(("guesses", *key), guesses))

    def moves(self, data: Problem, guidance: Guidance, pool: np.ndarray, context: Context) -> np.ndarray:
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
        """From any teacher's guesses for the pool's first `rows`."""
        stretched = data.through(*guidance.metric)
        pool = stretched.pool.sample(self.rows)
        distance = neighbor_distance(pool, guidance.sign_blind)
        warps = None
        if self.warps and len(pool) > 1:
            warps = self.warp_length * distance * self.moves(data, guidance, pool, context)
        weak = not self.floor and ridge.trial(data).error > WEAK * ridge.targets(data.y, data.classes).var(0).sum()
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
