"""The recipes that `auto` considers for given facts, the most useful first, and the time that each needs."""

from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bbtf import features as f
from bbtf import models as m
from bbtf.auto.facts import Facts
from bbtf.auto.policy import Policy
from bbtf.features.pretrained import DEFAULT_ROWS
from bbtf.features.structure.graph import GRAPH_ROWS
from bbtf.training import FeatureLearner, Predictor

Steps = tuple[FeatureLearner, ...]

ENERGIES = (f.Energies(), f.Energies(components=480, sets=3, steps=150))
"""Coarse and fine. The fine ones show textures, but make the model slower."""


@dataclass(frozen=True)
class Option:
    """A chain, and the seconds of the reference machine that it needs `once` and in `each` fold.

    The other arguments are those of `Candidate`.
    """

    name: str
    features: Steps
    classifier: Predictor
    each: float
    once: float = 0
    uses_pool: bool = True
    blended: bool = True

    @property
    def threaded(self) -> bool:
        return self.each > 0.2


@dataclass(frozen=True)
class Options:
    """The candidates for these facts and this policy. `seconds` is the time limit, or infinite."""

    facts: Facts
    seconds: float
    policy: Policy

    def wanted(self) -> list[Option]:
        """All of them, the most useful first."""
        facts = self.facts
        found = [self.ngrams()] * bool(facts.texts or facts.sparse)
        if self.policy.encoders:
            found += self.pretrained()
        if facts.side >= 8:
            found.append(self.patches())
        # An encoder sees all that a text says, and more in a photo than a small pool can teach.
        if not self.policy.encoders or facts.others or (facts.side and facts.unlabeled >= self.policy.pixel_rows):
            found += {"table": self.table, "embedding": self.embedding, "signal": self.signal}[facts.kind]()
        return found

    def pretrained(self) -> Iterator[Option]:
        """An embedding's candidates on the encoder's vectors, and with other columns a linear model of them all."""
        facts, policy = self.facts, self.policy
        each = policy.encoding_seconds[bool(facts.side)] * max(facts.texts, 1) * len(policy.encoders)
        rows = min(facts.unlabeled, DEFAULT_ROWS["images" if facts.side else "text"])
        rows = int(np.clip(self.seconds / 2 / each - facts.labeled, 0, rows))
        vectors = f.Pretrained(models=policy.encoders, beside="nothing", rows=max(rows, 1))
        options = list(replace(self, facts=replace(facts, unlabeled=rows, columns=400)).embedding())
        if facts.others or facts.texts > 1:
            joint = Option("with-columns", (f.Squash(),), m.Logistic(), 0.2 + facts.labeled / 2000, uses_pool=False)
            options.append(joint)
        for index, option in enumerate(options):
            first = vectors if option.name != "with-columns" else vectors.model_copy(update={"beside": "all"})
            once = option.once + (index == 0) * each * (facts.labeled + rows)
            yield replace(option, name=f"pretrained-{option.name}", features=(first, *option.features), once=once)

    def patches(self) -> Option:
        """Patches are a fifth of the side, and about 27 by 27 of them cover an image."""
        facts, side = self.facts, self.facts.side
        codes = f.PatchKMeans(units=400, size=min(max(side // 5, 4), 12), stride=-(-side // 40), rows=40_000)
        return Option("patches", (codes,), m.LinearSvm(), 0.3 + facts.labeled / 600, 4, bool(facts.unlabeled))

    @property
    def teaches(self) -> bool:
        """Whether the pool is large enough to show where the classes lie."""
        return self.facts.unlabeled >= max(self.policy.pool_rows, self.facts.labeled / 2)

    def table(self) -> Iterator[Option]:
        facts, policy = self.facts, self.policy
        small = facts.labeled < policy.few_labels
        weighted = (*self.cut, f.Squash(), f.ColumnWeights())
        yield self.kernel("weighted-kernel", weighted, "laplace", 0.05, uses_pool=False)
        if facts.unlabeled:
            rows = int(min(policy.graph_rows, policy.graph_rows_a_second * max(self.seconds, 1) / 4))
            places, graph = [f.ClusterPlaces(rows=rows)] * self.teaches, min(rows, facts.unlabeled) / 4000
            yield self.kernel("kernel-ridge", (f.TableView(), *places), "radial", 0.12, 0.3 + graph + self.projection)
        yield from self.trees(uses_pool=False)
        if self.teaches and facts.classes <= policy.gaussian_classes:
            axes = (f.Pca(components=40, scale="each"),)
            yield Option("gaussian-classes", axes, m.GaussianClasses(), 0.03 + facts.classes / 200, self.projection)
        if self.teaches:
            yield self.kernel("metric-kernel", (f.TableView(), f.LearnedMetric(when="always")), "rbf", 0.1)
        # Each fold has to fit its own scalings here, so beside a pool the baseline tries only the usual ones.
        view = f.TableView(only=("whitened", "profiles", "counts") if facts.unlabeled else ())
        yield self.kernel("kernel-ridge", (view,), "radial", 0.1 + facts.columns / 10_000, uses_pool=False)
        if facts.unlabeled and facts.strings:  # the pool improves the vocabularies
            yield from self.trees(uses_pool=True)
        if self.teaches and self.energies:  # it may be the pixels of images
            yield from self.signal_networks()
        elif not small:
            yield self.table_network() if self.teaches else self.supervised_network()

    def embedding(self) -> Iterator[Option]:
        facts = self.facts
        directions = (f.Normalize(), f.Pca(components=200, scale="shared"), f.Whiten(knee=0), f.Normalize())
        if self.teaches:
            few, graph = facts.labeled < self.policy.choice_labels, min(facts.unlabeled, 10_000) / 5000
            diffused, once = (*directions, f.Diffusion(weight=0.5 if few else 1.3)), graph + self.projection
            if not few:
                yield self.kernel("kernel-ridge", diffused, "rbf", 0.05, once)
            yield Option("discriminant", diffused, m.Discriminant(), 0.2 + graph * facts.classes / 200, once * few)
        plain = self.kernel("kernel-ridge", (f.Normalize(),), "rbf", 0.03, uses_pool=False)
        yield replace(plain, blended=not self.teaches)
        if facts.labeled >= self.policy.embedding_labels * facts.classes:
            yield Option("logistic", (f.Normalize(),), m.Logistic(), 0.2 + facts.labeled / 5000, uses_pool=False)
            yield self.table_network() if self.teaches else self.supervised_network()

    def signal(self) -> Iterator[Option]:
        facts, metric, networks = self.facts, f.LearnedMetric(when="always"), self.signal_networks()
        each = 0.3 + min(facts.labeled, 1500) / 2000
        if facts.unlabeled:
            once = self.projection + 5 * len(self.energies)
            yield self.kernel("kernel-ridge", (f.BestView(energies=self.energies), metric), "auto", each, once)
        if self.teaches:
            yield next(networks)
        alone = [self.kernel("kernel-ridge", (f.BestView(), metric), "auto", each + facts.columns / 4000, 0, False)]
        alone += [self.supervised_network()] * (facts.labeled >= self.policy.network_labels)
        # Each of their folds has its own projection, which would cost more than the rest of the model.
        yield from (replace(option, blended=not facts.unlabeled) for option in alone)
        if self.teaches:
            yield from networks

    @property
    def projection(self) -> float:
        """The seconds that it takes to find principal axes."""
        return self.facts.columns * min(max(self.facts.unlabeled, self.facts.labeled), 10_000) / 1e7

    @property
    def cut(self) -> tuple[f.Select, ...]:
        width = max(128, self.policy.table_cells // self.facts.labeled)
        return (f.Select(keep=width, by="f-test"),) * (width < self.facts.columns)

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

    def kernel(
        self, name: str, steps: Steps, kernel: Any, each: float, once: float = 0, uses_pool: bool = True
    ) -> Option:
        """Kernel ridge regression after `steps`, which take `once` and `each`."""
        labeled, centers = self.facts.labeled, 4000 if self.facts.labeled < 24_000 else 2000
        if labeled >= self.policy.many_labels:  # its fit takes labels × centers² products, and can't be cut short
            centers = int(np.clip((self.seconds * 1e9 / labeled) ** 0.5, 200, centers))
        each += (min(labeled, 1500) / 1200) ** 2 + labeled * min(labeled, centers) ** 2 / 2e10
        return Option(name, steps, m.KernelRidge(kernel=kernel, centers=centers), each, once, uses_pool)

    def ngrams(self) -> Option:
        blended = self.facts.labeled >= self.policy.choice_labels or not (self.policy.encoders and self.teaches)
        return Option("ngram-svm", (), m.NgramSvm(), 0.2 + self.facts.labeled / 1000, 0, False, blended)

    def trees(self, uses_pool: bool) -> Iterator[Option]:
        facts, policy = self.facts, self.policy
        if not policy.tables:
            return
        width, small = min([facts.columns, *(step.keep for step in self.cut)]), facts.labeled < policy.few_labels
        # Random thresholds need more columns to choose from. The folds' forests are averaged, so each can be small.
        columns, work = min(1, max(0.5, 2 / width), 3 / width**0.5), min(facts.labeled, 10_000) * width**0.5 / 20_000
        forest = m.Forest(trees=40 if small else 100, extra=True, leaf_rows=1 if small else 2, columns=columns)
        yield Option("forest", self.cut, forest, 0.04 + work, uses_pool=uses_pool)
        if facts.classes <= (policy.small_boosted_classes if small else policy.boosted_classes):
            boosting = m.Boosting(rounds=100 // facts.classes, depth=3) if small else m.Boosting()
            yield Option("boosting", self.cut, boosting, (0.05 + work) * facts.classes / 2, uses_pool=uses_pool)
        if not small:
            yield Option("logistic", (*self.cut, f.Squash()), m.Logistic(), 0.1 + work / 2, uses_pool=uses_pool)

    def supervised_network(self) -> Option:
        policy = self.policy
        many = self.facts.labeled >= policy.many_labels and not policy.steps
        steps = policy.step_range[0] if many else policy.steps or policy.brief_steps
        network = m.Consistency(steps=steps, stretch=10 if many else 1, precision=policy.precision)
        return Option("consistency", (f.BestView(), f.LearnedMetric(when="always")), network, 1.5, 4, False)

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
        yield Option("taught", view, network, 8 + graph / 2, 8 + graph)
        steps = self.policy.steps or max(self.policy.brief_steps, round(network.steps // 5, -2))
        optional = not self.facts.ordered  # a final fit on all rows can't be declined
        held = {"floor": 1.0, "steps": steps, "stretch": min(network.stretch, 8.0), "needs_metric": optional}
        yield Option("distilled", view, network.model_copy(update=held), 2 + graph / 8)

    def table_network(self) -> Option:
        """A table's columns have no neighborhoods to warp, and its clusters needn't be classes."""
        network = self.taught(warps=0, floor=0.3, metric="always", noise=0.9)
        return Option("taught", (f.BestView(),), network, 3 + min(self.facts.unlabeled, network.rows) / 20_000, 5)
