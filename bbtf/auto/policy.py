"""Every threshold that decides what is fitted and how it is scored."""

from typing import Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from bbtf.data import Schema
from bbtf.features.pretrained import Pretrained, encodable
from bbtf.layers.precision import Precision
from bbtf.pretrained import Unavailable
from bbtf.recipe import Recipe
from bbtf.training import Predictor, Settings


class Policy(Settings):
    """The settings of `auto`. Seconds are those of the reference machine, and are scaled by this one's speed."""

    # Candidates
    tables: bool = True
    """Consider trees and logistic regression too, if the rows are a table."""
    embedding_columns: PositiveInt = 64
    """Narrower rows are a table."""
    embedding_spread: NonNegativeFloat = 0.12
    """Wider ones are an embedding if their lengths vary by less than this share, and their columns are alike."""
    table_columns: PositiveInt = 300
    """The rest are a table up to this width. Wider ones are a signal, unless columns repeat values or have tails."""
    table_cells: PositiveInt = 2**25
    """Labeled rows times columns. A larger table is cut to its most telling columns, which bounds time and memory."""
    boosted_classes: NonNegativeInt = 12
    """Boosting grows a tree for each class, so it is left out with more classes than this."""
    pool_rows: PositiveInt = 100
    """A pool needs this many rows, and half as many as are labeled, to teach anything about the classes."""
    small_boosted_classes: NonNegativeInt = 3
    """The same for a table with `few_labels`, where boosting seldom wins, and would take most of the time."""
    gaussian_classes: NonNegativeInt = 50
    """With more classes, a covariance for each is too large."""
    graph_rows: PositiveInt = 4000
    """Pool rows that a table's neighbor graph has. The model stores them."""
    network_labels: PositiveInt = 180
    """With fewer labels and no pool, a network on a signal loses to the kernel model."""
    many_labels: PositiveInt = 3600
    """From here on a supervised network gets a full schedule, and a time limit shrinks the kernel model."""
    few_labels: PositiveInt = 360
    """Below this, networks add nothing on a table, and the fine energies can't be told from the coarse ones."""
    choice_labels: NonNegativeInt = 100
    """Fewer labels can't choose among an embedding's candidates, so it gets the one that is best most often."""
    embedding_doubt: NonNegativeFloat = 4
    """A pool nearly always helps an embedding, so the model without it must win by this many more nats."""
    embedding_labels: PositiveInt = 50
    """From this many labels a class, an embedding gets networks too."""
    energies_rows: tuple[PositiveInt, PositiveInt] = (10_000, 36_000)
    """The pool that the coarse and the fine energies need: a filter takes about 100 rows to learn."""

    # Text and images
    pretrained: str = "auto"
    """The encoder for text columns and images: `auto`, `none`, or names and folders with commas between them."""
    encoding_seconds: tuple[PositiveFloat, PositiveFloat] = (0.003, 0.05)
    """For one text and for one image. Under a time limit, as many pool rows are encoded as half of it allows."""
    pixel_rows: NonNegativeInt = 2000
    """Beside an encoder, it takes a pool this large for a model of the pixels to have a chance."""

    # Networks
    steps: PositiveInt | None = None
    """Updates of a fold's networks. By default one for every 10 pool rows, within `step_range`."""
    step_range: tuple[PositiveInt, PositiveInt] = (1200, 6000)
    """Fewer updates underfit, and more gain little."""
    brief_steps: PositiveInt = 500
    """For a network that has no pool to explore, or that only copies a teacher."""
    passes: PositiveInt = 400
    """Over the pool, at most, however long the time limit. Networks gain nothing after that."""
    precision: Precision = "float32"
    """Of the networks' matrix products in training."""

    # Time limits
    energies_seconds: tuple[PositiveFloat, PositiveFloat] = (38, 90)
    """The limit from which the coarse and the fine energies leave enough time for the networks."""
    larger_seconds: tuple[PositiveFloat, PositiveFloat] = (300, 2000)
    """The limits from which a network with 512 and with 1,024 units can be trained out."""
    graph_rows_a_second: PositiveInt = 4000
    """Pool rows in the neighbor graph for each second of the limit, so that it takes a fraction of it. A table gets a
    quarter of that, since its folds may choose several views."""

    # Folds and the estimate
    held_out: int | None = Field(10_000, ge=100)
    """Folds are left out while the rest hold out this many rows, unless they are in time order."""
    class_rows: tuple[PositiveInt, PositiveInt] = (30, 500)
    """What the folds hold out of each class at least: for accuracy, and for the metrics that a rare class sways."""
    spared_rows: tuple[PositiveInt, PositiveInt] = (40, 1000)
    """The fewest and the most pool rows that are kept from every step, to compare the folds' models on."""
    probe_rows: NonNegativeInt = 300
    """With no rows to spare, folds that hold out this many are fitted again on fewer labels, to see what those add."""
    copy_gap: PositiveFloat = 3
    """Rows are copies if the empty range of distances beyond them is this many times as wide as usual."""
    copy_repeats: NonNegativeFloat = 0.5
    """They are left alone if the pool's rows repeat labeled ones at least this share as often."""
    order_leak: NonNegativeFloat = 0.04
    """An order is kept if hiding a row's neighbors in it costs the nearest-neighbor rule this much accuracy."""

    # The student
    student: bool = True
    """Export one network that copies the blend, if the blend is slow and the copy is close."""
    student_rows: NonNegativeInt = 20_000
    """The pool that it takes to show a student all that the blend knows."""
    slow_weights: NonNegativeInt = 1_500_000
    """With more weights, a blend can fall under 50,000 rows a second on two cores."""
    student_share: PositiveFloat = 0.6
    """The share of the blend's weights that a student's features may have, or it would be little faster."""
    student_loss: PositiveFloat = 2
    """What a student may lose against the blend, where one fold's models lose 1."""

    @property
    def encoders(self) -> tuple[str, ...]:
        """Those that are named."""
        return () if self.pretrained in ("auto", "none") else tuple(self.pretrained.split(","))


class Auto(Policy, Predictor):
    """Fits several recipes in each fold. Their out-of-fold predictions decide the blend."""

    def pinned(self, schema: Schema) -> Self:
        """Downloads the encoder if there is anything to encode. With no network, a default one becomes `none`."""
        if self.pretrained == "none" or (self.pretrained == "auto" and not encodable(schema)):
            return self
        try:
            models = Pretrained(models=self.encoders).pinned(schema).models
        except Unavailable:
            if self.pretrained != "auto":
                raise
            models = ("none",)
        return self.model_copy(update={"pretrained": ",".join(models)})


def policy_of(recipe: Recipe) -> Policy:
    """Other recipes than `auto` get their folds and their baseline by the default one, with their own encoder."""
    if isinstance(recipe.classifier, Policy):
        return recipe.classifier
    first = recipe.steps[0]
    return Policy(pretrained=",".join(first.models) if isinstance(first, Pretrained) and first.models else "none")
