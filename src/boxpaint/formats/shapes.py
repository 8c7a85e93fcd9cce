"""The upright box around each kind of shape that labelling tools draw."""

import math
from collections.abc import Sequence

from boxpaint.layout import Box


def centred_box(x: float, y: float, width: float, height: float) -> Box:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def enclosing_box(xs: Sequence[float], ys: Sequence[float]) -> Box:
    """The box around points. It is NaN if any of them is, which `min` and `max` alone would hide."""
    if not (xs and ys and math.isfinite(sum(xs) + sum(ys))):
        return (math.nan,) * 4
    return min(xs), min(ys), max(xs), max(ys)


def box_around_rotated(box: Box, degrees: float) -> Box:
    """The box that encloses `box` once it is turned about its centre."""
    x0, y0, x1, y1 = box
    cos, sin = map(abs, cos_and_sin(degrees))
    width, height = abs(x1 - x0), abs(y1 - y0)
    return centred_box((x0 + x1) / 2, (y0 + y1) / 2, width * cos + height * sin, width * sin + height * cos)


def box_around_ellipse(x: float, y: float, radius_x: float, radius_y: float, degrees: float = 0) -> Box:
    """The box that encloses an ellipse once it is turned about its centre."""
    cos, sin = cos_and_sin(degrees)
    across, down = math.hypot(radius_x * cos, radius_y * sin), math.hypot(radius_x * sin, radius_y * cos)
    return centred_box(x, y, 2 * across, 2 * down)


def cos_and_sin(degrees: float) -> tuple[float, float]:
    radians = math.radians(degrees) if math.isfinite(degrees) else math.nan
    return math.cos(radians), math.sin(radians)
