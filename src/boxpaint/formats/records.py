"""One labelled picture, as datasets give it and writers take it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from boxpaint.layout import Box, Layout

# The values that are black and white: in pictures of more than 8 bits, then in float pictures.
Levels = tuple[tuple[float, float], tuple[float, float]]


@dataclass(frozen=True)
class Record:
    """A picture's file and its objects."""

    path: Path
    layout: Layout
    size: tuple[int, int]  # width and height of the upright picture
    levels: Levels | None = None  # its dataset's, for `open_rgb`

    def pixel_boxes(self) -> Iterator[tuple[str, Box]]:
        """Each object's label and corners, to a ten-thousandth of a pixel."""
        width, height = self.size
        for each in self.layout.objects:
            x0, y0, x1, y1 = each.box
            corners = round(x0 * width, 4), round(y0 * height, 4), round(x1 * width, 4), round(y1 * height, 4)
            yield each.label, corners
