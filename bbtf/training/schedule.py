"""How long and how fast a network trains."""

import math
from typing import Any, ClassVar, Literal

import tensorflow as tf
import tf_keras
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from bbtf.layers.precision import Precision
from bbtf.training.settings import Settings

_OPTIMIZERS = {"adam": "Adam", "sgd": "SGD", "rmsprop": "RMSprop", "adagrad": "Adagrad", "adadelta": "Adadelta"}


class Schedule(Settings):
    """The settings of a step that trains by gradient descent."""

    not_compiled: ClassVar[frozenset[str]] = frozenset({"stretch"})
    """Settings that the compiled steps don't depend on, so that networks which differ only in them can share those."""
    steps: PositiveInt = 2000
    """Gradient updates."""
    stretch: float = Field(1.0, ge=1)
    """Under a time limit, the schedule may be drawn out to this many times its steps. It can always shrink."""
    batch: PositiveInt = 64
    """Labeled rows in an update."""
    pool_batch: PositiveInt = 256
    """Pool rows in an update, where the method uses them."""
    optimizer: Literal["adam", "sgd", "rmsprop", "adagrad", "adadelta"] = "adam"
    """The Keras optimizer."""
    learning_rate: PositiveFloat = 0.002
    """The optimizer's rate at the start."""
    momentum: float = Field(0.9, ge=0, lt=1)
    """The momentum of `sgd`. Other optimizers ignore it."""
    weight_decay: NonNegativeFloat = 0.0
    """Decoupled from the gradient, as in AdamW."""
    decay: Literal["cosine", "none"] = "cosine"
    """How the learning rate falls."""
    precision: Precision = "float32"
    """The type of the hidden layers' matrix products in training. Weights, losses and the saved model stay float32."""

    def make_optimizer(self, position: "Position") -> tf_keras.optimizers.Optimizer:
        rate: Any = Cosine(self.learning_rate, position) if self.decay == "cosine" else self.learning_rate
        extra = {"momentum": self.momentum} if self.optimizer == "sgd" else {}
        make = getattr(tf_keras.optimizers, _OPTIMIZERS[self.optimizer])
        return make(rate, weight_decay=self.weight_decay or None, jit_compile=False, **extra)


class Position:
    """Where in its schedule a network is. Under a time limit, an update may count for more or less than one step."""

    def __init__(self) -> None:
        self._state = tf.Variable([0.0, 0.0, 1.0, 1.0], trainable=False)

    def set(self, updates: int, step: int, pace: float, steps: int) -> None:
        """After this many `updates` it is at `step` of `steps`, and each further update counts for `pace` steps."""
        self._state.assign(tf.constant([updates, step, pace, steps], tf.float32))

    def step(self, updates: tf.Tensor) -> tf.Tensor:
        first, step, pace, _ = tf.unstack(self._state)
        return step + pace * (tf.cast(updates, tf.float32) - first)

    def progress(self, updates: tf.Tensor) -> tf.Tensor:
        return self.step(updates) / self._state[3]


class Cosine(tf_keras.optimizers.schedules.LearningRateSchedule):
    def __init__(self, rate: float, position: Position) -> None:
        self.rate, self.position = rate, position

    def __call__(self, updates: tf.Tensor) -> tf.Tensor:
        return self.rate * (1 + tf.cos(math.pi * self.position.progress(updates))) / 2
