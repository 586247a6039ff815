"""How much work a step does under a time limit. Each such count is noted, so that the run can be repeated exactly."""

from collections.abc import Callable, Iterator
from typing import Any

from bbtf.clock import Clock, Counts
from bbtf.training.context import Context

FIRST_STEPS_A_SECOND = 5
"""Until a network's speed is known, it takes this many steps for each second that it has."""


def counts_in(notes: dict[str, dict[str, Any]]) -> Counts:
    return {path: facts["counts"] for path, facts in sorted(notes.items()) if "counts" in facts}


def _history(context: Context) -> tuple[list[int], list[int]]:
    """The step's counts so far, and those that are still to come in the run that is being repeated."""
    path = "/".join(context.path)
    noted = context.notes.setdefault(path, {}).setdefault("counts", []) if context.clock.limited else []
    return noted, context.clock.counts.get(path, [])[len(noted) :]


def decide(context: Context, choose: Callable[[float], float]) -> int:
    """What `choose` makes of the seconds that are left, or what it made of them in the run that is being repeated."""
    noted, earlier = _history(context)
    noted.append(earlier[0] if earlier else int(choose(context.clock.left())))
    return noted[-1]


def rounds(context: Context, most: int) -> Iterator[int]:
    """Like `range`, but it ends when the time is up, after one round at least."""
    noted, earlier = _history(context)
    place = len(noted)
    noted.append(0)
    for index in range(most):
        context.check()
        if index and (index >= earlier[0] if earlier else context.clock.left() <= 0):
            return
        noted[place] += 1
        yield index


def paced(context: Context, spans: list[int], stretch: float) -> Iterator[int]:
    """The steps to take over each span of a schedule, so that the last ends with the time. At most `stretch` times it.

    The time between two draws is taken for that of the steps.
    """
    speed = None
    for index, span in enumerate(spans):

        def choose(left: float, span: int = span, rest: int = sum(spans[index:]), speed: float | None = speed) -> float:
            steps = min(span, FIRST_STEPS_A_SECOND * left) if speed is None else speed * left * span / rest
            return max(1, min(steps, span * stretch))

        count, watch = decide(context, choose), Clock()
        yield count
        speed = count / max(watch.elapsed(), 1e-6)
