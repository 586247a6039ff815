"""From facts, a time limit and a policy to what will be fitted. Nothing here sees a row or a clock."""

import math
from dataclasses import dataclass, replace
from typing import Any

from bbtf.auto.candidates import Option, Options
from bbtf.auto.facts import Facts
from bbtf.auto.policy import Policy, policy_of
from bbtf.recipe import Recipe
from bbtf.training import Schedule
from bbtf.validation.cross_fit import Candidate

NO_POOL = " without the pool"


@dataclass(frozen=True)
class Plan:
    """What a job will fit.

    Args:
        candidates: The recipes, in the order of their fitting.
        parts: The parts that the labeled rows are split into.
        folds: How many of the parts are held out, each by one fold. With 0 there is just one fit, on all rows.
        refit: Whether the chosen candidates are fitted again on all rows. If not, the folds' models are averaged.
        estimate: Whether the verdict gives a score.
        student: Whether a slow blend may be replaced by one network that copies it.
        fallback: Whether the candidates without the pool become the model if they do as well as the others.
        doubt: The extra nats of held-out likelihood by which they must win for that.
    """

    candidates: tuple[Candidate, ...]
    parts: int
    folds: int
    refit: bool = True
    estimate: bool = True
    student: bool = False
    fallback: bool = False
    doubt: float = 0

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"candidates": [vars(one) | {"recipe": one.recipe.to_json()} for one in self.candidates]}


def plan(recipe: Recipe, facts: Facts, seconds: float, estimate: bool = False) -> Plan:
    """`seconds` are those of the reference machine, and infinite with no limit. `auto`'s settings are its policy."""
    if isinstance(recipe.classifier, Policy):
        return _automatic(recipe, facts, seconds, recipe.classifier)
    return _named(recipe, facts, seconds, policy_of(recipe), estimate)


def _automatic(recipe: Recipe, facts: Facts, seconds: float, policy: Policy) -> Plan:
    if recipe.features:  # the user's steps come first, so nothing can read the raw texts or images
        facts, policy = replace(facts, texts=0, sparse=False, side=0), policy.model_copy(update={"pretrained": "none"})
    wanted, signal = Options(facts, seconds, policy).wanted(), facts.kind == "signal" and not policy.encoders
    parts, folds = _folds(recipe.folds, facts, policy)
    chosen, folds = _affordable(wanted, folds, facts, seconds * (0.7 if facts.ordered else 1) / recipe.members)
    return Plan(
        tuple(_candidate(option, folds, facts, recipe) for option in chosen),
        parts,
        folds,
        fallback=True,
        refit=facts.ordered,
        doubt=policy.embedding_doubt * (facts.kind == "embedding" or bool(policy.encoders)),
        student=policy.student and signal and seconds == math.inf and facts.unlabeled >= policy.student_rows,
    )


def _named(recipe: Recipe, facts: Facts, seconds: float, policy: Policy, estimate: bool) -> Plan:
    """Any other recipe is fitted on all rows. It has folds only for an estimate, a threshold or its calibration."""
    each = (3 if any(isinstance(step, Schedule) for step in recipe.steps) else 0.3) + facts.labeled / 1000
    own = Option(recipe.classifier.kind(), recipe.features, recipe.classifier, each * recipe.members)
    scored = estimate or facts.metric not in ("accuracy", "map")
    misled = recipe.classifier.calibrates and any(step.uses_labels for step in recipe.features)
    baseline = Options(replace(facts, unlabeled=0), seconds, policy).wanted() if estimate and facts.unlabeled else []
    chosen, folds = _affordable([own, *baseline], recipe.folds if scored else 2 * misled, facts, 0.7 * seconds)
    others = (
        _candidate(replace(option, blended=False), folds, facts, Recipe(classifier=option.classifier))
        for option in chosen[1:]
    )
    first = Candidate(own.name, recipe, seconds=_seconds(own, folds, facts))
    return Plan((first, *others), recipe.folds, folds, estimate=scored)


def _folds(count: int, facts: Facts, policy: Policy) -> tuple[int, int]:
    """Parts and folds. Of many labels only as many pairs of folds are fitted as it takes to hold out enough rows."""
    if not policy.held_out or facts.ordered:
        return count, count
    groups = facts.groups or facts.labeled
    rarest, wanted = facts.rarest or groups / facts.classes, policy.class_rows[facts.metric != "accuracy"]
    share = min(1, max(policy.held_out / groups, wanted / rarest))
    parts = max(count, int(2 / share))
    return parts, min(count, 2 * math.ceil(share * parts / 2 - 1e-9))


def _seconds(option: Option, folds: int, facts: Facts) -> float:
    return round(option.once + option.each * max(1, math.ceil(folds / (facts.cores if option.threaded else 1))), 2)


def _affordable(wanted: list[Option], folds: int, facts: Facts, seconds: float) -> tuple[list[Option], int]:
    """The time goes to the first option, then the second, then to more folds, and then to the other options in turn."""

    def fits(options: list[Option], count: int) -> bool:
        return sum(_seconds(option, count, facts) for option in options) <= seconds

    fewest, most = min(folds, 2), folds
    chosen = wanted[: 1 + fits(wanted[:2], fewest)]
    folds = max(count for count in range(fewest, folds + 1) if count == fewest or fits(chosen, count))
    # A network that is short of time for its folds can use all that is left.
    short = folds < most and isinstance(chosen[-1].classifier, Schedule)
    for option in [] if short else wanted[2:]:
        if fits([*chosen, option], folds):
            chosen.append(option)
    # The quick ones go first, so that networks get the time that those leave over.
    return [chosen[0], *sorted(chosen[1:], key=lambda option: isinstance(option.classifier, Schedule))], folds


def _candidate(option: Option, folds: int, facts: Facts, base: Recipe) -> Candidate:
    """The option after any steps that `base` has."""
    recipe = base.model_copy(update={"features": (*base.features, *option.features), "classifier": option.classifier})
    name = option.name + NO_POOL * bool(facts.unlabeled and not option.uses_pool)
    return Candidate(name, recipe, option.uses_pool, option.blended, _seconds(option, folds, facts), option.threaded)
