"""Pictures for people to look at: layouts, masks and contact sheets."""

import base64
import colorsys
import io
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.metadata import distribution
from itertools import accumulate
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from boxpaint.layout import Layout
from boxpaint.runtime.files import written_aside

Colour = tuple[int, int, int]
Corners = NDArray[np.float64]  # in pixels

_PAPER: Colour = (255, 255, 255)
_CANVAS: Colour = (243, 243, 240)
_INK: Colour = (30, 30, 30)
_ERASED: Colour = (128, 128, 128)
_LEAST_TILE_SIDE, MOST_TILE_SIDE = 192, 640
_GAP = 4
_HEADING_HEIGHT = 20
_MOST_NAMED = 12  # boxes in a picture: with more, names would be all that one sees
_MOST_HIDDEN = 0.08  # of a box's area, by a name
_LEGEND = "legend"  # the key in a tile's `info`


def distinct_colour(index: int) -> Colour:
    """Hues a golden angle apart, so that neighbouring indices never look alike."""
    red, green, blue = colorsys.hsv_to_rgb(index * 0.618034 % 1, 0.8, 0.8)
    return round(red * 255), round(green * 255), round(blue * 255)


def tile_size(size: tuple[int, int]) -> tuple[int, int]:
    """The size at which a sheet shows a picture: large enough for labels, and small enough for many."""
    scale = min(max(max(size), _LEAST_TILE_SIDE), MOST_TILE_SIDE) / max(size)
    return round(size[0] * scale), round(size[1] * scale)


def as_tile(picture: Image.Image) -> Image.Image:
    return picture.resize(tile_size(picture.size), Image.Resampling.BICUBIC, reducing_gap=2)


def draw_boxes(picture: Image.Image, layout: Layout, classes: Sequence[str]) -> Image.Image:
    """A copy of `picture` with each box outlined in its class's colour, and named where there is room.

    A name hides no other box or name. `legend_of` gives the colours of the classes that went without one.
    """
    drawn = picture.convert("RGB")
    pen = ImageDraw.Draw(drawn, "RGBA")
    line = max(round(max(drawn.size) / MOST_TILE_SIDE), 1)  # so that a photograph looks as its tile would
    font = _font(9 * line)
    labels = [each.label for each in layout.objects]
    colours = {label: distinct_colour(classes.index(label)) for label in set(labels)}
    corner = np.subtract(drawn.size, 1)
    boxes = np.reshape([each.box for each in layout.objects], (-1, 4)) * np.tile(corner, 2)
    for cleared in layout.erase or ():
        pen.rectangle((np.array(cleared) * np.tile(corner, 2)).tolist(), (*_INK, 48), _ERASED, line)
    for label, box in zip(labels, boxes, strict=True):
        pen.rectangle(box.tolist(), (*colours[label], 24), colours[label], line)
    tags, unnamed = np.empty((0, 4)), {}
    for label, box in zip(labels, boxes, strict=True):  # after every box, so that no outline crosses a name
        size = np.add(pen.textbbox((0, 0), label, font=font)[2:], (2, 1))
        tag = _place_for_tag(box, size, corner, boxes, tags) if len(boxes) <= _MOST_NAMED else None
        if tag is None:
            unnamed[label] = colours[label]
            continue
        tags = np.vstack([tags, tag])
        pen.rectangle(tag.tolist(), fill=colours[label])
        is_light = np.dot(colours[label], (0.3, 0.59, 0.11)) > 125
        pen.text((tag[0] + 1, tag[1]), label, fill=_INK if is_light else _PAPER, font=font)
    drawn.info = {_LEGEND: unnamed}
    return drawn


def _place_for_tag(
    box: Corners, size: Corners, corner: Corners, boxes: Corners, tags: Corners
) -> Corners | None:
    """Inside the box, above it or below it: the first place that hides little of any box, and no tag."""
    x = min(box[0], corner[0] - size[0])
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    for y in box[1], box[1] - size[1] - 1, box[3] + 1:
        tag = np.array([x, y, x + size[0], y + size[1]])
        in_frame = min(x, y) >= 0 and tag[3] <= corner[1]
        if in_frame and (_shared(tag, boxes) <= _MOST_HIDDEN * areas).all() and not _shared(tag, tags).any():
            return tag
    return None


def _shared(box: Corners, others: Corners) -> Corners:
    """[N]: the area that a box has in common with each of `others` [N, 4]."""
    return (np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])).clip(min=0).prod(1)


def legend_of(tiles: Iterable[Image.Image]) -> dict[str, Colour]:
    """The classes whose boxes `draw_boxes` had no room to name on some of `tiles`, with their colours."""
    return dict(sorted({pair for tile in tiles for pair in tile.info.get(_LEGEND, {}).items()}))


def draw_layout(layout: Layout, classes: Sequence[str], size: tuple[int, int]) -> Image.Image:
    """The layout alone, as a tile to stand beside pictures of `size`."""
    return draw_boxes(Image.new("RGB", tile_size(size), _CANVAS), layout, classes)


def draw_masks(masks: NDArray[np.float32], colours: Sequence[Colour] | None = None) -> Image.Image:
    """Masks [O, H, W] in one picture: a colour an object, mixed where they overlap, black where none is."""
    palette = np.reshape(colours or [distinct_colour(index) for index in range(len(masks))], (-1, 3))
    mixed = masks.transpose(1, 2, 0) @ palette.astype(masks.dtype)  # copies no masks
    return Image.fromarray((mixed / np.maximum(masks.sum(0), 1)[..., None]).round().astype(np.uint8))


def contact_sheet(
    groups: Sequence[Sequence[Image.Image]], headings: Sequence[str] = (), columns: int = 8
) -> Image.Image:
    """Tiles in a grid about `columns` wide. A group's tiles stay side by side, under `headings`.

    Classes that the tiles leave unnamed get a legend at the foot.
    """
    cell_width = max(tile.width for group in groups for tile in group) + _GAP
    cell_height = max(tile.height for group in groups for tile in group) + _GAP
    group_length = max(map(len, groups))
    group_width = group_length * cell_width + 2 * _GAP
    across = min(max(columns // group_length, 1), len(groups))
    top = _HEADING_HEIGHT if headings else _GAP
    rows = -(-len(groups) // across)
    width, foot = across * group_width - _GAP, top + rows * cell_height
    legend = _draw_legend(legend_of(tile for group in groups for tile in group), width)
    sheet = Image.new("RGB", (width, foot + legend.height), _PAPER)
    sheet.paste(legend, (0, foot))
    pen = ImageDraw.Draw(sheet)
    for index, group in enumerate(groups):
        row, left = index // across, _GAP + index % across * group_width
        for place, tile in enumerate(group):
            sheet.paste(tile, (left + place * cell_width, top + row * cell_height))
        for place, heading in enumerate(headings if row == 0 else ()):
            pen.text((left + place * cell_width, 2), heading, fill=_INK, font=_font(12))
    return sheet


def stacked(*sheets: Image.Image) -> Image.Image:
    """One under another."""
    whole = Image.new(
        "RGB", (max(each.width for each in sheets), sum(each.height for each in sheets)), _PAPER
    )
    for top, sheet in zip(accumulate((each.height for each in sheets), initial=0), sheets, strict=False):
        whole.paste(sheet, (0, top))
    return whole


def with_legend(drawn: Image.Image) -> Image.Image:
    """A picture from `draw_boxes`, over a legend of the classes that it leaves unnamed."""
    scale = max(drawn.width / MOST_TILE_SIDE, 1)
    legend = _draw_legend(legend_of([drawn]), round(drawn.width / scale))
    if not legend.height:
        return drawn
    return stacked(drawn, legend.resize((drawn.width, round(legend.height * scale))))


def _draw_legend(colours: Mapping[str, Colour], width: int) -> Image.Image:
    places, x, y = [], _GAP, 0
    for label in colours:
        length = round(_font(12).getlength(label)) + 30
        if x > _GAP and x + length > width:
            x, y = _GAP, y + _HEADING_HEIGHT
        places.append((x, y))
        x += length
    legend = Image.new("RGB", (width, y + _HEADING_HEIGHT if places else 0), _PAPER)
    pen = ImageDraw.Draw(legend)
    for (label, colour), (x, y) in zip(colours.items(), places, strict=True):
        pen.rectangle((x, y + 4, x + 10, y + 14), fill=colour)
        pen.text((x + 15, y + 2), label, fill=_INK, font=_font(12))
    return legend


def save_sheet(sheet: Image.Image, path: Path) -> None:
    with written_aside(path) as aside:
        sheet.save(aside, "PNG", compress_level=3)


def png_bytes(picture: Image.Image) -> bytes:
    """It has pixels only: no metadata comes along."""
    png = io.BytesIO()
    picture.save(png, "PNG", compress_level=1, icc_profile=None)
    return png.getvalue()


def data_url(picture: Image.Image) -> str:
    """A lossless picture that a page can hold."""
    return f"data:image/png;base64,{base64.b64encode(png_bytes(picture)).decode()}"


@cache
def _font(pixels: int) -> ImageFont.FreeTypeFont:
    """Pillow's own font has only ASCII. This one is found without the cost of importing matplotlib."""
    file = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")
    return ImageFont.truetype(str(file), pixels)
