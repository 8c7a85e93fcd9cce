"""The size of the pictures that a model paints."""

import math
import re
from typing import NamedTuple

from boxpaint.errors import BoxpaintError

MIN_SIDE, MAX_SIDE = 32, 1024
MAX_CANVAS_SIDE = 8192  # for a family that paints in tiles


class Size(NamedTuple):
    """Pixels, in Pillow's order."""

    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"

    def scaled(self, factor: float) -> "Size":
        return Size(max(round(self.width * factor), 1), max(round(self.height * factor), 1))


SizeLike = int | str | tuple[int, int]


def parse_size(size: SizeLike, longest: int = MAX_SIDE) -> Size:
    """Read `128`, `"192x128"` or `(192, 128)`: width, then height."""
    text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
    sides = re.fullmatch(r"\s*(\d{1,9})\s*(?:[xX\u00d7]\s*(\d{1,9})\s*)?", text)
    if sides is None:
        raise BoxpaintError(f"size {text!r} is not a size. Give one side (128) or width x height (192x128).")
    parsed = Size(int(sides[1]), int(sides[2] or sides[1]))
    if min(parsed) < MIN_SIDE or max(parsed) > longest:
        raise BoxpaintError(f"size {parsed}: each side must be from {MIN_SIDE} to {longest} pixels.")
    return parsed


def nearest_paper_side(size: Size) -> int:
    """Which of the paper's three architectures suits a size, going by its shorter side."""
    return min((64, 128, 256), key=lambda side: abs(math.log(side / min(size))))
