"""Date columns as numbers."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import tensorflow as tf

from bbtf.layers.base import Layer
from bbtf.layers.inputs.strings import distinct, trim

_ZONE = r"(Z|[+-]([01]\d|2[0-3]):?[0-5]\d)"
_ISO = rf"\d{{4}}-(0[1-9]|1[0-2])-[0-3]\d([T ]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?{_ZONE}?)?"
CALENDAR = ("weekday", "weekend", "month day", "season sin", "season cos", "hour", "hour sin", "hour cos")


def parse(strings: tf.Tensor) -> tf.Tensor:
    """ISO 8601 dates as float64 days since 1970 in UTC. Anything else, such as February 30, is NaN."""
    strings = trim(strings)
    valid = tf.strings.regex_full_match(strings, _ISO)
    strings = tf.where(valid, strings, "")
    local = _digits(tf.strings.regex_replace(strings, rf"(\.\d+)?{_ZONE}?$", ""), 19)
    year = 100 * _pair(local, 0) + _pair(local, 2)
    month, day, hour, minute, second = (_pair(local, start) for start in (5, 8, 11, 14, 17))
    zone = tf.strings.regex_replace(strings, r"^.{16,}([+-])(\d\d):?(\d\d)$|^.*$", r"\2\3\1")
    offset = 60 * _pair(_digits(zone, 4), 0) + _pair(_digits(zone, 4), 2)
    minute += tf.where(tf.strings.regex_full_match(zone, ".*-"), offset, -offset)
    start = _month_start(year, month)
    valid &= (day >= 1) & (start + day <= _month_start(year, month + 1))
    days = tf.cast(start + day - 1, tf.float64) + tf.cast(3600 * hour + 60 * minute + second, tf.float64) / 86400
    return tf.where(valid, days, tf.constant(math.nan, tf.float64))


def _digits(strings: tf.Tensor, length: int) -> tf.Tensor:
    """Zeros past a string's end."""
    return tf.maximum(tf.cast(tf.io.decode_raw(strings, tf.uint8, fixed_length=length), tf.int32) - ord("0"), 0)


def _pair(digits: tf.Tensor, start: int) -> tf.Tensor:
    return 10 * digits[:, start] + digits[:, start + 1]


def _month_start(year: tf.Tensor, month: tf.Tensor) -> tf.Tensor:
    """Days since 1970. Years are counted from March, so that the leap day comes last."""
    year, month = year + (month - 3) // 12, (month - 3) % 12
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 - 719_468


def _month_day(whole: tf.Tensor) -> tf.Tensor:
    """The inverse of `_month_start`, by the 400-year cycle."""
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
    """The `kept` ones of these values, which are NaN where a date is missing or unreadable.

    First, for each input, days since `origin` (itself in days since 1970). Then for the first `detailed` inputs: the
    values of `CALENDAR` in turn; the gap in days within each pair; and that gap in minutes on a signed log scale.
    """

    def __init__(
        self, columns: Sequence[str], origin: int, detailed: int, kept: Sequence[int] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.columns, self.origin, self.detailed = tuple(columns), origin, detailed
        self.kept = None if kept is None else tuple(map(int, kept))

    def call(self, inputs: dict[str, tf.Tensor]) -> tf.Tensor:
        values, index = distinct(inputs, self.columns)
        days = tf.ensure_shape(tf.gather(parse(values), index), [None, len(self.columns)])
        outputs = [days - self.origin, *calendar(days[:, : self.detailed])]
        if self.detailed > 1:
            first, second = zip(*combinations(range(self.detailed), 2), strict=True)
            gaps = tf.gather(days, second, axis=1) - tf.gather(days, first, axis=1)
            outputs += [gaps, tf.asinh(1440 * gaps)]
        encoded = tf.cast(tf.concat(outputs, axis=1), tf.float32)
        return encoded if self.kept is None else tf.gather(encoded, self.kept, axis=1)
