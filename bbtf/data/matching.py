"""Finds the schema's columns in a source: by name where both have names, and otherwise by position."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from bbtf.data.formats.frames import open_frame
from bbtf.data.formats.images import Images, open_files
from bbtf.data.formats.sparse import SparseMatrix, fit_sparse
from bbtf.data.names import LABEL_NAMES, Finder, is_saved_index, listed, name_key
from bbtf.data.parts import Part
from bbtf.data.rows import Rows
from bbtf.data.schema import IMAGE, Schema
from bbtf.data.sources import Opened
from bbtf.data.table import Matrix, Table
from bbtf.errors import InputError


def known_names(schema: Schema) -> tuple[str, ...]:
    """The names that a header may hold."""
    if schema.numbers is None:
        return ()
    return schema.columns or (*schema.numbers, *(column.name for column in schema.strings))


def feature_names(schema: Schema) -> list[str]:
    """In the order of the training table."""
    names = [*schema.number_columns(), *(column.name for column in schema.strings)]
    return list(filter(set(names).__contains__, schema.columns)) or names


def fit_source(source: Opened, schema: Schema) -> Opened:
    """An array in the schema's shape; or, if its columns need sorting out, as a table."""
    if isinstance(source, Images) or (schema.image_files and not isinstance(source, Rows)):
        return _fit_images(source, schema)
    if isinstance(source, SparseMatrix) or (schema.sparse_width and not isinstance(source, Rows)):
        return fit_sparse(source, schema)
    if isinstance(source, Table):
        return source
    if isinstance(source, Rows):
        if source.features.shape[1:] != schema.shape or set(source.strings) != {c.input for c in schema.strings}:
            raise InputError("These rows were not read for this model: their columns differ.")
        return source
    shape = source.values.shape
    # Images fit with and without an axis for their one channel.
    if [size for size in shape[1:] if size != 1] == [size for size in schema.shape if size != 1] and not schema.strings:
        return replace(source, values=source.values.reshape(len(source.values), *schema.shape))
    if len(shape) > 2 or len(schema.shape) > 1:
        raise InputError(f"{source.name} has rows of shape {shape[1:]}, but the labeled rows have {schema.shape}.")
    widths = [len(layout) for layout in _layouts(schema)]
    if shape[1] not in widths and shape[0] in widths:
        raise InputError(
            f"{source.name} is {shape[0]:,} by {shape[1]:,}, but rows have {shape[0]:,} columns. It looks transposed "
            "(features by rows): save its transpose, x.T."
        )
    return open_frame(source.name, pd.DataFrame(source.values, copy=False))


def _fit_images(source: Table | Matrix | Images, schema: Schema) -> Images:
    """A table stands for the files that it lists, as the one from `suggest` does."""
    if not schema.image_files:
        raise InputError(f"{source.name} holds image files, but the labeled rows are a table or an array.")
    if isinstance(source, Images):
        return source
    if not isinstance(source, Table) or IMAGE.name not in (positions := match_names(source, [IMAGE.name, "label"])):
        raise InputError(
            f"The labeled rows are image files, so {source.name} must be a folder of them, or a table with their "
            f"paths in a column {IMAGE.name!r}."
        )
    cells: dict[str, list[str]] = {IMAGE.name: [], "label": []}
    for part in Part(source, positions, ".").chunks(()):
        for name in positions:
            texts, codes = part.texts(name)
            cells[name] += [texts[code] for code in codes]
    return open_files(source.name, cells[IMAGE.name], cells["label"])


def match(table: Table, schema: Schema, *, training: bool = False) -> Part:
    """Finds each feature, and the label, id and group where the table has them.

    A table shows its own decimal mark only in `training`. Afterwards, a row's answer must not depend on other rows.
    """
    features = feature_names(schema)
    if table.named and schema.numbers is not None:
        positions = match_names(table, [*features, schema.label, schema.id_column(), schema.group, schema.time])
        require_columns(table, positions, features)
    elif not (positions := match_positions(table, _layouts(schema), schema.label)):
        raise InputError(
            f"{table.name} has {table.real_width:,} columns, but the labeled rows have {len(features):,} features. "
            "Unless both sides have names, columns are matched by position."
        )
    marks, style = table.marks([positions[name] for name in schema.number_columns()]), schema.number_style
    decimal = marks.style(style).decimal_in(table.separator) if training or not style else marks.decimal(style)
    return Part(table, positions, decimal)


def label_position(table: Table, positions: dict[str, int], schema: Schema) -> int | None:
    """The label column of training, or else a column with a label's name and no other use."""
    column = schema.label or "label"
    if column in positions and column not in feature_names(schema):
        return positions[column]
    used = {
        *positions.values(),
        *(table.finder.find(name) for name in LABEL_NAMES if name in map(name_key, schema.unused)),
    }
    default = Finder(table.name, [name for at, name in enumerate(table.names) if at not in used]).default_label()
    return None if default is None else table.finder.find(default)


def match_names(table: Table, names: Sequence[str | None]) -> dict[str, int]:
    positions = {name: position for name in names if name and (position := table.finder.find(name)) is not None}
    # Of the columns a and A, a file that has only one lacks the other.
    exact = {position for name, position in positions.items() if table.names[position] == name}
    return {name: at for name, at in positions.items() if table.names[at] == name or at not in exact}


def require_columns(table: Table, positions: dict[str, int], names: Sequence[str]) -> None:
    if missing := [name for name in names if name not in positions]:
        raise InputError(
            f"{table.name} lacks {len(missing):,} column(s) that the model uses: {listed(missing)}. "
            f"It has {listed(table.names)}. To do without a column, train with --ignore."
        )


def match_positions(table: Table, layouts: Sequence[Sequence[str]], label: str | None) -> dict[str, int]:
    """By the first layout as wide as the table, less any columns that are named as no features. Empty if none is."""
    extras: dict[str, int] = {}
    labels: dict[str, int] = {}
    if table.header is not None:
        extras = {name: at for at, name in enumerate(table.names) if is_saved_index(name)}
        if (position := table.finder.find("id")) is not None:
            extras["id"] = position
        found = [at for name in LABEL_NAMES if (at := table.finder.find(name)) is not None]
        labels = {label or "label": found[0]} if found else {}
    for width in (table.real_width, table.width):
        for apart in [extras | labels] if table.has_made_up_names else [extras | labels, extras, {}]:
            positions = [position for position in range(width) if position not in apart.values()]
            for layout in layouts:
                if len(layout) == len(positions) and apart.keys().isdisjoint(layout):
                    return apart | dict(zip(layout, positions, strict=True))
    return {}


def layouts_of(columns: Sequence[str], features: Sequence[str], label: str | None) -> list[Sequence[str]]:
    """The training table's columns as a file with no header may have them."""
    whole = [name for name in columns if not is_saved_index(name)]
    return [layout for layout in (features, [name for name in whole if name != label], whole, columns) if layout]


def _layouts(schema: Schema) -> list[Sequence[str]]:
    return layouts_of(schema.columns, feature_names(schema), schema.label)
