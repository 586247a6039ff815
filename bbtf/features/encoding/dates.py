"""Chooses what to read from the date columns."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import tensorflow as tf

from bbtf.data import StringColumn
from bbtf.features.encoding.sample import Part, Sample
from bbtf.layers.inputs.dates import CALENDAR, Dates

DETAILED = 8
"""Columns that give their calendar and their gaps: the best filled ones. The others give only the day."""
ROWS = 5000


def fit(sample: Sample, columns: Sequence[StringColumn]) -> Part:
    """Leaves out what never varies, such as the hour of dates with no time."""
    fullest = sorted(columns, key=lambda column: np.sum(sample.inputs[column.input] == ""))[:DETAILED]
    columns = sorted(columns, key=lambda column: column not in fullest)
    inputs = {column.input: tf.constant(sample.inputs[column.input][:ROWS]) for column in columns}
    days = Dates([columns[0].input], 0, 0).days(inputs).numpy()
    origin = 0 if np.isnan(days).all() else int(np.nanmedian(days))  # float32 is finest near 0

    names = [column.name for column in columns]
    detailed = names[:DETAILED]
    gaps = [f"{second}-{first}" for first, second in combinations(detailed, 2)]
    names += [f"{name}:{what}" for what in CALENDAR for name in detailed] + gaps + [f"{gap}:log" for gap in gaps]
    values = Dates(list(inputs), origin, len(detailed))(inputs).numpy()
    kept = np.flatnonzero((np.fmax.reduce(values) > np.fmin.reduce(values)) | (np.arange(len(names)) < len(columns)))
    layer = Dates(list(inputs), origin, len(detailed), kept.tolist(), [(c.name, c.day_first) for c in columns])
    return Part(layer, [names[position] for position in kept])
