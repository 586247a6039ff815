"""Places points in a chart's frame. The templates draw them as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 420, 280, 48, 12, 10, 40
PALETTE = ["#1f6fb2", "#e07b1a", "#2e9147", "#c93a3a", "#8a5fbf", "#8c5a46", "#d264b4", "#6f6f6f", "#a5a61f", "#17a8b8"]


def color(index: int) -> str:
    return PALETTE[index] if index < len(PALETTE) else f"hsl({index * 137.5 % 360:.0f} 55% 45%)"


@dataclass(frozen=True)
class Series:
    points: Sequence[tuple[float, float | None]]
    color: str
    style: str = "solid"
    """solid, dashed or dots."""


def chart(series: Sequence[Series], x_name: str = "", y_name: str = "") -> dict[str, Any] | None:
    """With no names, the axes have no scale either."""
    points = [np.array([xy for xy in line.points if xy[1] is not None], float).reshape(-1, 2) for line in series]
    if not sum(map(len, points)):
        return None
    x_ticks, y_ticks = (_ticks(values.min(), values.max()) for values in np.concatenate(points).T)

    def pixel_x(x: float) -> float:
        return round(float(np.interp(x, x_ticks[[0, -1]], [LEFT, WIDTH - RIGHT])), 1)

    def pixel_y(y: float) -> float:
        return round(float(np.interp(y, y_ticks[[0, -1]], [HEIGHT - BOTTOM, TOP])), 1)

    return {
        "box": {"width": WIDTH, "height": HEIGHT, "left": LEFT, "right": WIDTH - RIGHT, "bottom": HEIGHT - BOTTOM},
        "x_name": x_name,
        "y_name": y_name,
        "x_ticks": [(pixel_x(x), f"{x:g}") for x in x_ticks if x_name],
        "y_ticks": [(pixel_y(y), f"{y:g}") for y in y_ticks if y_name],
        "series": [
            {"color": line.color, "style": line.style, "points": [(pixel_x(x), pixel_y(y)) for x, y in line_points]}
            for line, line_points in zip(series, points, strict=True)
        ],
    }


def _ticks(low: float, high: float) -> np.ndarray:
    """About five round numbers that cover the range."""
    if high - low < 1e-9:
        low, high = low - 0.05, high + 0.05
    unit = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(unit * k for k in (1, 2, 5, 10) if (high - low) / (unit * k) <= 6)
    return (np.arange(math.floor(low / step), math.ceil(high / step) + 1) * step).round(12) + 0.0
