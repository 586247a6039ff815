"""The one object that reads the time in training. It needs no TensorFlow, so a command can start it first."""

import math
import time
from dataclasses import dataclass, field, replace

Counts = dict[str, list[int]]
"""What the clock decided in a run, such as numbers of updates: by the path of the step, in order."""

PROBE_SECONDS = 0.0028
"""What `Clock.speed`'s piece of work takes on the machine whose timings `auto`'s plan is written in."""


def now() -> float:
    return time.monotonic()


@dataclass(frozen=True)
class Clock:
    """The time that a piece of work has.

    Args:
        start: When the job began.
        deadline: When this piece must be done.
        counts: What the clock decided in an earlier run of the same job. They go before the time that is left.
    """

    start: float = field(default_factory=lambda: now())
    deadline: float = math.inf
    counts: Counts = field(default_factory=dict)

    @property
    def limited(self) -> bool:
        return self.deadline < math.inf

    def elapsed(self) -> float:
        return now() - self.start

    def left(self) -> float:
        return self.deadline - now()

    def share(self, share: float, reserve: float = 0) -> "Clock":
        """A clock with this share of the time that is left, less `reserve` seconds."""
        return replace(self, deadline=now() + share * (self.left() - reserve)) if self.limited else self

    @staticmethod
    def speed() -> float:
        """How many times as fast as the reference machine this one is just now, on a mix of NumPy and plain Python."""
        import numpy as np

        x, times = np.ones((128, 128), np.float32), []
        for _ in range(5):
            watch = Clock()
            np.exp(-np.einsum("ij,kj->ik", x, x))
            sorted(str(number) for number in range(15_000))
            times.append(watch.elapsed())
        return PROBE_SECONDS / max(float(np.median(times)), 1e-6)
