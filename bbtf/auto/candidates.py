"""The recipes that `auto` considers for given facts, the most useful first, and the time that each needs."""

from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bbtf import features as f
from bbtf import models as m
from bbtf.auto.facts import Facts
from bbtf.auto.policy import Policy
from bbtf.features.structure.graph import GRAPH_ROWS
from bbtf.training import FeatureLearner, Predictor

ENERGIES = (f.Energies(), f.Energies(components=480, sets=3, steps=150))
"""Coarse and fine. The fine ones show textures, but make the model slower."""


@dataclass(frozen=True)
class Option:
    """A chain, and the seconds of the reference machine that it needs `once` and in `each` fold."""

    name: str
    features: tuple[FeatureLearner, ...]
    classifier: Predictor
    each: float
    once: float = 0
    uses_pool: bool = True


@dataclass(frozen=True)
class Options:
    """The candidates for these facts and this policy. `seconds` is the time limit, or infinite."""

    facts: Facts
    seconds: float
    policy: Policy

    def with_pool(self) -> Iterator[Option]:
        facts, policy = self.facts, self.policy
        if not facts.unlabeled:
            return
        yield self.kernel(uses_pool=True)
        if facts.unlabeled >= max(policy.pool_rows, facts.labeled / 2):
            yield from self.signal_networks() if facts.kind == "signal" or self.energies else self.table_networks()
        if facts.strings:  # the pool improves the vocabularies, so these differ from the supervised ones
            yield from self.trees(uses_pool=True)

    def supervised(self) -> Iterator[Option]:
        facts, policy = self.facts, self.policy
        if facts.text:
            yield Option("ngram-svm", (), m.NgramSvm(), 0.1 + facts.labeled / 1000, uses_pool=False)
        yield self.kernel(uses_pool=False)
        yield from self.trees(uses_pool=False)
        if facts.labeled >= policy.network_labels:
            many = facts.labeled >= policy.many_labels and not policy.steps
            steps = policy.step_range[0] if many else policy.steps or policy.brief_steps
            network = m.Consistency(steps=steps, stretch=10 if many else 1, precision=policy.precision)
            yield Option("consistency", (f.BestView(), f.LearnedMetric(when="always")), network, 0.8, 2.5, False)

    @property
    def energies(self) -> tuple[f.Energies, ...]:
        facts, policy = self.facts, self.policy
        levels = zip(ENERGIES, policy.energies_rows, policy.energies_seconds, (0, policy.few_labels), strict=True)
        return tuple(
            step
            for step, rows, seconds, labels in levels
            if facts.columns > max(policy.table_columns, step.components)
            if facts.unlabeled >= rows and self.seconds >= seconds and facts.labeled >= labels
        )

    def kernel(self, uses_pool: bool) -> Option:
        labeled, energies = self.facts.labeled, self.energies if uses_pool else ()
        centers = 4000 if labeled < 24_000 else 2000
        if labeled >= self.policy.many_labels:  # its fit takes labels × centers² products, and can't be cut short
            centers = int(np.clip((self.seconds * 1e9 / labeled) ** 0.5, 200, centers))
        steps = (f.BestView(energies=energies), f.LearnedMetric(when="always"))
        each = 0.3 + min(labeled, 1500) / 1000 + labeled * min(labeled, centers) ** 2 / 2e10
        projection = self.facts.columns * min(self.facts.unlabeled if uses_pool else labeled, 10_000) / 1e7
        once = projection + 5 * len(energies) if uses_pool else 0
        return Option("kernel-ridge", steps, m.KernelRidge(centers=centers), each + projection / 4, once, uses_pool)

    def trees(self, uses_pool: bool) -> Iterator[Option]:
        facts, policy = self.facts, self.policy
        if facts.kind != "table" or not policy.tables:
            return
        width = min(facts.columns, max(128, policy.table_cells // facts.labeled))
        cut = (f.Select(keep=width, by="f-test"),) if width < facts.columns else ()
        # Random thresholds need more columns to choose from. The folds' forests are averaged, so each can be small.
        forest = m.Forest(trees=100, extra=True, leaf_rows=2, columns=min(1, max(0.5, 2 / width), 3 / width**0.5))
        work = min(facts.labeled, 10_000) * width**0.5 / 20_000
        yield Option("forest", cut, forest, 0.1 + work, uses_pool=uses_pool)
        if facts.classes <= policy.boosted_classes:
            yield Option("boosting", cut, m.Boosting(), (0.1 + work) * facts.classes / 2, uses_pool=uses_pool)
        yield Option("logistic", (*cut, f.Squash()), m.Logistic(), 0.1 + work / 2, uses_pool=uses_pool)

    def taught(self, **settings: object) -> m.Taught:
        """Under a time limit the network's size and graph follow the limit, and its steps fill the time."""
        policy, pool = self.policy, self.facts.unlabeled
        steps = policy.steps or 100 * int(np.clip(pool / 10, *policy.step_range) / 100)
        network = m.Taught(steps=steps, precision=policy.precision).model_copy(update=settings)
        if self.seconds == np.inf:
            return network
        hidden = (network.hidden, (512, 256), (1024, 256))[bisect(policy.larger_seconds, self.seconds)]
        rows = int(min(GRAPH_ROWS, policy.graph_rows_a_second * max(self.seconds, 2)))
        stretch = 1 if policy.steps else max(1, policy.passes * pool / network.pool_batch / network.steps)
        return network.model_copy(update={"hidden": hidden, "rows": rows, "stretch": stretch})

    def signal_networks(self) -> Iterator[Option]:
        view, network = (f.BestView(energies=self.energies), f.EvenEnergies()), self.taught()
        graph = min(self.facts.unlabeled, network.rows) / 10_000
        yield Option("taught", view, network, 2 + graph / 2, 2 + graph)
        steps = self.policy.steps or max(self.policy.brief_steps, round(network.steps // 5, -2))
        held = {"floor": 1.0, "steps": steps, "stretch": min(network.stretch, 8.0), "needs_metric": True}
        yield Option("distilled", view, network.model_copy(update=held), 0.5 + graph / 8)

    def table_networks(self) -> Iterator[Option]:
        """A table's columns have no neighborhoods to warp, and its clusters needn't be classes."""
        facts, policy, settings = self.facts, self.policy, {"warps": 0, "floor": 0.3, "metric": "always", "noise": 0.9}
        if facts.labeled < policy.few_labels:
            settings["hidden"] = (128, 64)
            if facts.unlabeled < policy.energies_rows[0]:
                settings["steps"] = policy.steps or policy.step_range[0] // 2
        network = self.taught(**settings)
        yield Option("taught", (f.BestView(),), network, 1.5 + min(facts.unlabeled, network.rows) / 20_000, 3)
        plain = m.Consistency(ramp=0.5, **network.model_dump(include={"hidden", "steps", "stretch", "precision"}))
        yield Option("consistency", (f.BestView(),), plain, 1, 2.5)
