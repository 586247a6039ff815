"""Scores with their 95% intervals: `value`, `low` and `high`, or None where the rows can't give the score."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.stats import binomtest, norm, t

from bbtf.evaluation.metrics import Answers, Metric

Interval = dict[str, float]
RESAMPLES = 400
WIDENING = 1.5**0.5
"""Held-out rows count for two thirds of their number. Each fold has learned from the others' rows, so the answers
aren't independent, and plain intervals are too narrow."""


def estimate(answers: Answers, metric: Metric, seed: int) -> Interval | None:
    """Wilson's interval for the accuracy of ungrouped rows, and otherwise the bootstrap's."""
    if metric.name == "accuracy" and answers.groups is None:
        test = binomtest(int(np.sum(answers.y == answers.predicted)), len(answers.y))
        return _interval(metric(answers), *test.proportion_ci(1 - 2 * norm.sf(WIDENING * norm.isf(0.025)), "wilson"))
    least = -1 if metric.name == "mcc" else 0
    found = _bootstrap(metric, [answers], seed, least)
    if found is None:
        return None
    # Resampling can't show what the rows never did, as with a perfect score. The rule of three bounds that.
    sizes = np.unique(answers.y, return_counts=True)[1]
    margin = 3 / min(sizes.min() * len(sizes), len(answers.y if answers.groups is None else set(answers.groups)))
    if found["high"] - found["low"] >= margin:
        return found
    return _interval(found["value"], max(found["value"] - margin, least), min(found["value"] + margin, 1))


def paired_gain(answers: Answers, baseline: Answers, metric: Metric, seed: int) -> Interval | None:
    """The difference between two models' scores on the same rows."""
    return _bootstrap(lambda first, second: metric(first) - metric(second), [answers, baseline], seed)


def raised(found: Interval | None, gain: float) -> Interval | None:
    """With a gain that was expected and not counted. The true one may be anything from none to twice that."""
    if found is None:
        return None
    shifts = {"value": gain, "low": min(2 * gain, 0), "high": max(2 * gain, 0)}
    return {key: min(found[key] + shift, 1.0) for key, shift in shifts.items()}


def _bootstrap(statistic: Callable[..., float], sides: list[Answers], seed: int, least: float = -1) -> Interval | None:
    value = statistic(*sides)
    if np.isnan(value):
        return None
    values = [
        statistic(*(replace(side[rows], groups=groups) for side in sides))
        for rows, groups in _resamples(len(sides[0].y), sides[0].groups, np.random.default_rng(seed))
    ]
    # Resampling a few groups understates their spread, as the normal distribution does beside Student's.
    units = max(2, len(sides[0].y if sides[0].groups is None else set(sides[0].groups)))
    widening = WIDENING * t.isf(0.025, units - 1) / norm.isf(0.025) * (units / (units - 1)) ** 0.5
    return _interval(value, *np.clip(value + widening * (np.nanquantile(values, [0.025, 0.975]) - value), least, 1))


def _interval(value: float, low: float, high: float) -> Interval:
    return {"value": value, "low": min(float(low), value), "high": max(float(high), value)}


def _resamples(count: int, groups: np.ndarray | None, rng: np.random.Generator) -> Iterator[tuple]:
    """Rows drawn with replacement, in whole groups, and a new group number for each copy of a group."""
    if groups is None:
        yield from ((rng.integers(count, size=count), None) for _ in range(RESAMPLES))
        return
    group = np.unique(groups, return_inverse=True)[1]
    sizes, order = np.bincount(group), np.argsort(group, kind="stable")
    for _ in range(RESAMPLES):
        drawn = rng.integers(len(sizes), size=len(sizes))
        copy = np.repeat(np.arange(len(drawn)), sizes[drawn])
        within = np.arange(len(copy)) - np.searchsorted(copy, copy)
        yield order[(np.cumsum(sizes) - sizes)[drawn][copy] + within], copy
