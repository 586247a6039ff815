"""Date columns as numbers."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import tensorflow as tf

from bbtf.data.cells.dates import FIELDS, NO_DATE, REWRITES, seconds
from bbtf.data.cells.text import MISSING_WORDS
from bbtf.layers.base import Layer
from bbtf.layers.inputs.strings import distinct, refuse, trim

CALENDAR = ("weekday", "weekend", "month day", "season sin", "season cos", "hour", "hour sin", "hour cos")


def _month_day(whole: tf.Tensor) -> tf.Tensor:
    """The day of the month, by the calendar's 400-year cycle. Years are counted from March."""
    day = (whole + 719_468) % 146_097
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    return day - (153 * ((5 * day + 2) // 153) + 2) // 5 + 1


def calendar(days: tf.Tensor) -> list[tf.Tensor]:
    """The values that `CALENDAR` names. Monday is 0."""
    whole = tf.floor(days)
    weekday, hour, season = (whole + 3) % 7, 24 * (days - whole), 2 * math.pi * whole / 365.2425
    weekend, clock = tf.floor(weekday / 5), 2 * math.pi * hour / 24
    month_day = _month_day(whole)
    return [weekday, weekend, month_day, tf.sin(season), tf.cos(season), hour, tf.sin(clock), tf.cos(clock)]


class Dates(Layer):
    """Each input's days since `origin`, then the values of `CALENDAR` and the gaps between inputs. Missing is NaN.

    Args:
        columns: The inputs. They may have any layout that a file may have, and any other value is refused.
        origin: In days since 1970.
        detailed: So many of the first inputs give their calendar, and their gaps in days and on a log scale.
        kept: The positions of the outputs to keep. By default, all.
        read_as: For each input, its name in messages, and whether 01/02/2024 has the day first. None refuses that.
    """

    def __init__(
        self,
        columns: Sequence[str],
        origin: int,
        detailed: int,
        kept: Sequence[int] | None = None,
        read_as: Sequence[tuple[str, bool | None]] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.columns, self.origin, self.detailed = tuple(columns), origin, detailed
        self.kept = None if kept is None else tuple(map(int, kept))
        self.read_as = tuple(map(tuple, read_as or [(name, None) for name in columns]))

    def days(self, inputs: dict[str, tf.Tensor]) -> tf.Tensor:
        """Rows by inputs of float64 days since 1970, in UTC."""
        values, index = distinct(inputs, self.columns)
        values = tf.strings.lower(trim(values), "utf-8")
        missing = tf.gather(tf.reduce_any(values[:, None] == sorted(MISSING_WORDS), axis=1), index)
        for pattern, replacement in REWRITES:
            values = tf.strings.regex_replace(values, pattern, replacement)
        values = tf.where(tf.strings.regex_full_match(values, FIELDS), values, NO_DATE)
        fields = tf.io.decode_csv(values, [tf.constant([], tf.float64)] * 11, field_delim="|")
        names, orders = zip(*((name, -1 if order is None else int(order)) for name, order in self.read_as), strict=True)
        time, valid = seconds([tf.gather(field, index) for field in fields], tf.constant(orders), tf.where)
        days = tf.ensure_shape(tf.where(valid, time / 86_400, math.nan), [None, len(self.columns)])
        return refuse(~valid & ~missing, names, "holds a value that is no date, or an ambiguous one.", days)

    def call(self, inputs: dict[str, tf.Tensor]) -> tf.Tensor:
        days = self.days(inputs)
        outputs = [days - self.origin, *calendar(days[:, : self.detailed])]
        if self.detailed > 1:
            first, second = zip(*combinations(range(self.detailed), 2), strict=True)
            gaps = tf.gather(days, second, axis=1) - tf.gather(days, first, axis=1)
            outputs += [gaps, tf.asinh(1440 * gaps)]
        encoded = tf.cast(tf.concat(outputs, axis=1), tf.float32)
        return encoded if self.kept is None else tf.gather(encoded, self.kept, axis=1)
