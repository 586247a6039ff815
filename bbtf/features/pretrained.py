"""A frozen, pretrained encoder's vectors for text columns and images."""

from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Literal, Self

import numpy as np
from pydantic import Field, PositiveInt

from bbtf import pretrained
from bbtf.data import Schema
from bbtf.errors import InputError
from bbtf.features.columns import Columns
from bbtf.layers import Encode
from bbtf.layers.inputs.text import COMPARED
from bbtf.pretrained.columns import Embed, Join
from bbtf.pretrained.loading import IMAGE_SIZE, MOST_TOKENS
from bbtf.training import Context, Fitted, Pool, Problem, budget

Kind = Literal["text", "images"]

DEFAULT_MODELS: dict[Kind, str] = {"text": "sentence-transformers/all-MiniLM-L6-v2", "images": "facebook/dinov2-small"}
DEFAULT_ROWS: dict[Kind, int] = {"text": 20_000, "images": 4000}
"""Pool rows that the default models encode in a few minutes on two cores."""
RANGE_IMAGES = 200
"""The images that show which values an array has for black and white."""


def encodable(schema: Schema) -> Kind | None:
    """Which kind of encoder has something to do on these rows."""
    if schema.image_files or len(schema.shape) == 2 or (len(schema.shape) == 3 and schema.shape[2] in (1, 3, 4)):
        return "images"
    return "text" if any(column.kind == "text" for column in schema.strings) else None


class Pretrained(Columns):
    """Turns text columns or images into a pretrained encoder's vectors, and other columns into numbers.

    It takes the place of `columns` as a recipe's first step, and has that step's settings for the other columns.
    """

    lengthy = True
    checkpointed = False
    models: tuple[str, ...] = ()
    """Folders or names at huggingface.co, each with an optional @REVISION. By default, MiniLM or DINOv2."""
    beside: Literal["others", "all", "nothing"] = "others"
    """What goes beside the vectors: the `others` among the columns, `all` with the texts' terms too, or `nothing`."""
    rows: PositiveInt | None = None
    """Pool rows to encode, at most. By default 20,000 of text, or 4,000 images."""
    tokens: int = Field(MOST_TOKENS, ge=3)
    """Of each text, at most."""
    prefix: str | None = None
    """Goes before each text. By default, what the model was trained with."""
    resolution: int = Field(IMAGE_SIZE, ge=1, le=1024)
    """The side that images are resized to for the encoder, in pixels."""

    def pinned(self, schema: Schema) -> Self:
        """Downloads the models if need be. Raises `bbtf.pretrained.Unavailable` if that can't be done."""
        return self.model_copy(update={"models": tuple(snapshot.pinned for snapshot in self._snapshots(schema))})

    def fit(self, data: Problem, context: Context) -> Fitted:
        if data.chain or data.schema is None:
            raise InputError("the step `pretrained` reads the raw inputs, so it must come first")
        schema, kind = data.schema, _kind(data.schema)
        names = {column.input: column.name for column in schema.strings if column.kind in ("text", "image")}
        black_and_white = () if names else _black_and_white(data.pool)
        names = names or {"features": "image"}
        snapshots = self._snapshots(schema)
        key = (snapshots, self.tokens, self.prefix, self.resolution, black_and_white)
        embed = context.resources.once(
            key, lambda: Embed(self._encoders(snapshots, kind), list(names), *black_and_white)
        )
        embed.memory.progress = partial(Context(path=("encoding",)).progress, unit="row")
        count = _encode_pool(embed, data.pool, min(len(data.pool), self.rows or DEFAULT_ROWS[kind]), context)
        context.note(models=[snapshot.pinned for snapshot in snapshots], rows=count)

        others = self._others(data, schema, context) if kind == "text" else None
        columns = [
            *((others and others.column_names) or ()),
            *(f"{name}:vector {axis + 1}" for name in names.values() for axis in range(embed.width)),
            *(f"{a}~{b}:vector cosine" for a, b in combinations(list(names.values())[:COMPARED], 2)),
        ]
        context.note(width=len(columns))
        return embed, Join(others, len(names), embed.width, count, columns)

    def _snapshots(self, schema: Schema) -> tuple[pretrained.Snapshot, ...]:
        kind = _kind(schema)
        return tuple(map(pretrained.fetch, self.models or [DEFAULT_MODELS[kind]]))

    def _encoders(self, snapshots: tuple[pretrained.Snapshot, ...], kind: Kind) -> list[pretrained.Encoder]:
        encoders = [pretrained.load(s, tokens=self.tokens, prefix=self.prefix, size=self.resolution) for s in snapshots]
        for snapshot, encoder in zip(snapshots, encoders, strict=True):
            if isinstance(encoder, pretrained.TextEncoder) != (kind == "text"):
                raise InputError(f"The model {snapshot.name} is not for {kind}. One that is: {DEFAULT_MODELS[kind]}.")
        return encoders

    def _others(self, data: Problem, schema: Schema, context: Context) -> Encode | None:
        strings = tuple(column for column in schema.strings if column.kind != "text" or self.beside == "all")
        if self.beside == "nothing" or not (strings or schema.shape[0]):
            return None
        return self.encoding(replace(data, schema=replace(schema, strings=strings)), context)


def _kind(schema: Schema) -> Kind:
    if (kind := encodable(schema)) is None:
        raise InputError(
            "the step `pretrained` needs a text column (see --kind), a folder of images, or an array of rows by "
            f"height by width, with 1, 3 or 4 channels last if any; these rows have the shape {schema.shape}"
        )
    return kind


def _black_and_white(pool: Pool) -> tuple[float, float]:
    """0 to 1, -1 to 1, 0 to 255, or else up to a power of 2. Round bounds are the same for every fold's pool."""
    ends = [(np.nanmin(rows.features), np.nanmax(rows.features)) for rows in pool.blocks(RANGE_IMAGES)]
    low, high = np.nanmin(ends).item(), np.nanmax(np.abs(np.array(ends, float))).item()
    # Resampling leaves values a little outside their range, and those are clipped.
    black_is_zero, high = low > -0.25 * high or not low < 0, high / 1.25
    white = 1.0 if not high > 1 else 255.0 if black_is_zero and high <= 255 else 2 ** np.ceil(np.log2(high)).item()
    return 0.0 if black_is_zero else -white, white


def _encode_pool(embed: Embed, pool: Pool, count: int, context: Context) -> int:
    """Encodes up to `count` of the pool's first rows, as time allows, and says how many."""
    step, done = embed.memory.step, 0
    parts = (rows[start : start + step] for rows in pool.blocks(count) for start in range(0, len(rows), step))
    with context.progress(count, "row") as bar:
        for _, rows in zip(budget.rounds(context, count), parts, strict=False):
            done += len(embed.on_rows(rows))
            bar.update(len(rows))
    return done
