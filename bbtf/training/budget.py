"""How much work a step does under a time limit. Each such count is noted, so that the run can be repeated exactly."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from bbtf.errors import InputError
from bbtf.training.context import Context

Counts = dict[str, list[int]]
"""By the path of the step, in the order of its decisions."""

FIRST_STEPS_A_SECOND = 5
"""Until a network's speed is known, it takes this many steps for each second that it has."""


def counts_in(notes: dict[str, dict[str, Any]]) -> Counts:
    return {path: facts["counts"] for path, facts in sorted(notes.items()) if "counts" in facts}


def decide(context: Context, choose: Callable[[float], float]) -> int:
    """What `choose` makes of the seconds that are left, or what it made of them in the run that is being repeated."""
    if context.counts is not None:
        return _repeat(context)
    _noted(context).append(count := int(choose(context.seconds_left())))
    return count


def _noted(context: Context) -> list[int]:
    return context.notes.setdefault("/".join(context.path), {}).setdefault("counts", [])


def _repeat(context: Context) -> int:
    path, noted = "/".join(context.path), _noted(context)
    earlier = (context.counts or {}).get(path, [])
    if len(noted) >= len(earlier):
        raise InputError(f"the config's counts don't cover the step {path!r}; give --time-limit to choose them again")
    noted.append(earlier[len(noted)])
    return noted[-1]


def rounds(context: Context, most: int) -> Iterator[int]:
    """Like `range`, but it ends when the time is up, after one round at least."""
    if context.counts is not None:
        most = min(most, _repeat(context))
    counts = _noted(context) if context.deadline is not None else []
    counts.append(0)
    place = len(counts) - 1
    for index in range(most):
        context.check()
        if index and context.seconds_left() <= 0:
            return
        counts[place] += 1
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

        count, start = decide(context, choose), time.monotonic()
        yield count
        speed = count / max(time.monotonic() - start, 1e-6)
