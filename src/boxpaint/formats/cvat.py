"""CVAT for images 1.1: one XML file, with an <image> element a picture and an element a shape."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

from boxpaint.errors import BoxpaintError
from boxpaint.formats.labels import Labels, LabelsBuilder
from boxpaint.formats.notes import ENCLOSED, NO_INSIDE, ROTATED, Notes
from boxpaint.formats.parsing import parse_number, read_xml
from boxpaint.formats.reading import read_in_splits
from boxpaint.formats.shapes import box_around_ellipse, box_around_rotated, enclosing_box
from boxpaint.formats.signatures import signature
from boxpaint.formats.splits import split_of_file
from boxpaint.formats.tree import Tree
from boxpaint.layout import Box

SIGNATURES = {".xml": signature(rb"(?s)\A(?:(?!<annotation[\s>]).)*?<annotations[\s>/]")}


def read(files: list[Path], tree: Tree, notes: Notes) -> Labels:
    return read_in_splits(files, _add_file, tree, notes)


def _add_file(builder: LabelsBuilder, file: Path, notes: Notes) -> None:
    root = read_xml(file)
    if root.find("track") is not None:
        raise BoxpaintError(f'{file}: holds video tracks. Export the task as "CVAT for images".')
    for image in root.iterfind("image"):
        name = image.get("name", "")
        place = f"{file}, image {name!r}"
        width, height = (parse_number(image.get(side, "0"), place, side) for side in ("width", "height"))
        builder.add_picture(name, file, (width, height), split_of_file(image.get("subset", "")))
        for shape in image:
            if box := _box(shape, place, notes):
                builder.add_box(shape.get("label", ""), box)


def _box(shape: Element, place: str, notes: Notes) -> Box | None:
    def numbers(*names: str) -> list[float]:
        return [parse_number(shape.get(name), place, f"`{name}` of a <{shape.tag}>") for name in names]

    degrees = numbers("rotation")[0] if shape.get("rotation") else 0
    if not math.isfinite(degrees):
        raise BoxpaintError(f"{place}: a rotation is {degrees}. Write it in degrees.")
    if shape.tag == "box":
        x0, y0, x1, y1 = numbers("xtl", "ytl", "xbr", "ybr")
        notes.add(ROTATED, place, bool(degrees))
        return box_around_rotated((x0, y0, x1, y1), degrees) if degrees else (x0, y0, x1, y1)
    notes.add(ENCLOSED if shape.tag in ("ellipse", "mask", "polygon") else NO_INSIDE, place)
    if shape.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        return box_around_ellipse(x, y, across, down, degrees)
    if shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return left, top, left + width, top + height
    if shape.tag == "polygon":
        points = [point.partition(",") for point in shape.get("points", "").strip("; ").split(";")]
        xs, ys = (
            [parse_number(point[axis], place, "a polygon's point") for point in points] for axis in (0, 2)
        )
        return enclosing_box(xs, ys)
    return None
