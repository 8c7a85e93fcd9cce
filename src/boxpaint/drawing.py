"""Pictures for people to look at: layouts, masks and contact sheets."""

import base64
import colorsys
import io
from collections.abc import Sequence
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from boxpaint.layout import Layout
from boxpaint.runtime.files import written_aside

Colour = tuple[int, int, int]

_PAPER: Colour = (255, 255, 255)
_CANVAS: Colour = (243, 243, 240)
_INK: Colour = (30, 30, 30)
_LEAST_TILE_SIDE, _MOST_TILE_SIDE = 192, 640
_GAP = 4
_HEADING_HEIGHT = 20


def distinct_colour(index: int) -> Colour:
    """Hues a golden angle apart, so that neighbouring indices never look alike."""
    red, green, blue = colorsys.hsv_to_rgb(index * 0.618034 % 1, 0.8, 0.8)
    return round(red * 255), round(green * 255), round(blue * 255)


def tile_size(size: tuple[int, int]) -> tuple[int, int]:
    """The size at which a sheet shows a picture: large enough for labels, and small enough for many."""
    scale = min(max(max(size), _LEAST_TILE_SIDE), _MOST_TILE_SIDE) / max(size)
    return round(size[0] * scale), round(size[1] * scale)


def as_tile(picture: Image.Image) -> Image.Image:
    return picture.resize(tile_size(picture.size), Image.Resampling.BICUBIC)


def draw_boxes(picture: Image.Image, layout: Layout, classes: Sequence[str]) -> Image.Image:
    """A copy of `picture` with each box outlined and named in its class's colour."""
    drawn = picture.convert("RGB")
    pen = ImageDraw.Draw(drawn, "RGBA")
    right, bottom = drawn.width - 1, drawn.height - 1
    marks = [
        (each.label, distinct_colour(classes.index(each.label)), np.multiply(each.box, (right, bottom) * 2))
        for each in layout.objects
    ]
    for _, colour, corners in marks:
        pen.rectangle(corners.tolist(), fill=(*colour, 24), outline=colour)
    for label, colour, corners in marks:  # after every box, so that no outline crosses a name
        *_, text_width, text_height = pen.textbbox((0, 0), label, font=_font(9))
        x, y = min(corners[0], max(right - text_width - 2, 0)), corners[1]
        if corners[3] - y < 2 * text_height:  # the name would hide so small a box
            y = y - text_height - 2 if y > text_height + 2 else corners[3] + 1
        pen.rectangle((x, y, x + text_width + 2, y + text_height + 1), fill=colour)
        pen.text((x + 1, y), label, fill=_PAPER, font=_font(9))
    return drawn


def draw_layout(layout: Layout, classes: Sequence[str], size: tuple[int, int]) -> Image.Image:
    """The layout alone, as a tile to stand beside pictures of `size`."""
    return draw_boxes(Image.new("RGB", tile_size(size), _CANVAS), layout, classes)


def draw_masks(masks: NDArray[np.float32], colours: Sequence[Colour] | None = None) -> Image.Image:
    """Masks [O, H, W] in one picture: a colour an object, mixed where they overlap, black where none is."""
    palette = np.reshape(colours or [distinct_colour(index) for index in range(len(masks))], (-1, 3))
    shares = masks / np.maximum(masks.sum(0), 1)
    return Image.fromarray(np.tensordot(shares, palette, (0, 0)).round().astype(np.uint8))


def contact_sheet(
    groups: Sequence[Sequence[Image.Image]], headings: Sequence[str] = (), columns: int = 8
) -> Image.Image:
    """Tiles in a grid about `columns` wide. A group's tiles stay side by side, under `headings`."""
    cell_width = max(tile.width for group in groups for tile in group) + _GAP
    cell_height = max(tile.height for group in groups for tile in group) + _GAP
    group_length = max(map(len, groups))
    group_width = group_length * cell_width + 2 * _GAP
    across = min(max(columns // group_length, 1), len(groups))
    top = _HEADING_HEIGHT if headings else _GAP
    rows = -(-len(groups) // across)
    sheet = Image.new("RGB", (across * group_width - _GAP, top + rows * cell_height), _PAPER)
    pen = ImageDraw.Draw(sheet)
    for index, group in enumerate(groups):
        row, left = index // across, _GAP + index % across * group_width
        for place, tile in enumerate(group):
            sheet.paste(tile, (left + place * cell_width, top + row * cell_height))
        for place, heading in enumerate(headings if row == 0 else ()):
            pen.text((left + place * cell_width, 2), heading, fill=_INK, font=_font(12))
    return sheet


def save_sheet(sheet: Image.Image, path: Path) -> None:
    with written_aside(path) as aside:
        sheet.save(aside, "PNG", compress_level=3)


def data_url(picture: Image.Image) -> str:
    """A lossless picture that a page can hold. It has pixels only: no metadata comes along."""
    png = io.BytesIO()
    picture.save(png, "PNG", compress_level=1, icc_profile=None)
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


@cache
def _font(pixels: int) -> ImageFont.FreeTypeFont:
    """Pillow's own font has only ASCII. This one is found without the cost of importing matplotlib."""
    file = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")
    return ImageFont.truetype(str(file), pixels)
