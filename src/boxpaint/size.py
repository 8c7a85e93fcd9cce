"""The size of the pictures that a model paints."""

import math
import re
from typing import NamedTuple

from boxpaint.errors import BoxpaintError

MIN_SIDE, MAX_SIDE = 32, 1024


class Size(NamedTuple):
    """Pixels, in Pillow's order."""

    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


SizeLike = int | str | tuple[int, int]


def parse_size(size: SizeLike) -> Size:
    """Read `128`, `"192x128"` or `(192, 128)`: width, then height."""
    text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
    sides = re.fullmatch(r"\s*(\d{1,9})\s*(?:[xX\u00d7]\s*(\d{1,9})\s*)?", text)
    if sides is None:
        raise BoxpaintError(f"size {text!r} is not a size. Give one side (128) or width x height (192x128).")
    parsed = Size(int(sides[1]), int(sides[2] or sides[1]))
    if min(parsed) < MIN_SIDE or max(parsed) > MAX_SIDE:
        raise BoxpaintError(f"size {parsed}: each side must be from {MIN_SIDE} to {MAX_SIDE} pixels.")
    return parsed


def nearest_paper_side(size: Size) -> int:
    """Which of the paper's three architectures suits a size, going by its shorter side."""
    return min((64, 128, 256), key=lambda side: abs(math.log(side / min(size))))
