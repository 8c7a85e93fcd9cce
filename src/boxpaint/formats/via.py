"""VGG Image Annotator 1 and 2: a project, or its export as JSON or CSV. A region's class is an attribute."""

import math
from pathlib import Path
from typing import Any

import msgspec

from boxpaint.errors import BoxpaintError
from boxpaint.formats.columns import CLASS_COLUMNS, UNNAMED_CLASS, best_named, plain
from boxpaint.formats.labels import Labels, LabelsBuilder
from boxpaint.formats.notes import ENCLOSED, NO_INSIDE, Notes
from boxpaint.formats.parsing import converted, decode_json, read_json
from boxpaint.formats.reading import read_in_splits
from boxpaint.formats.shapes import box_around_ellipse, enclosing_box
from boxpaint.formats.signatures import signature
from boxpaint.formats.tables import read_table
from boxpaint.formats.tree import Tree
from boxpaint.layout import Box

SIGNATURES = {
    ".json": signature(rb'"(?:shape_attributes|_via_img_metadata|file_attributes)"\s*:'),
    ".csv": signature(rb"(?i)region.shape.attributes"),
}

_KIND = "a VIA export"
_COLUMNS = ("filename", "regionshapeattributes", "regionattributes")


class _Shape(msgspec.Struct, gc=False):
    name: str = ""
    x: float | None = None  # JavaScript writes NaN as null
    y: float | None = None
    width: float | None = None
    height: float | None = None
    cx: float | None = None
    cy: float | None = None
    r: float | None = None
    rx: float | None = None
    ry: float | None = None
    theta: float | None = None  # in radians
    all_points_x: list[float | None] = []
    all_points_y: list[float | None] = []


class _Region(msgspec.Struct, gc=False):
    shape_attributes: _Shape
    region_attributes: dict[str, Any] = {}


class _Picture(msgspec.Struct, gc=False):
    filename: str
    regions: list[_Region] | dict[str, _Region]  # a map in version 1


def read(files: list[Path], tree: Tree, notes: Notes) -> Labels:
    return read_in_splits(files, _add_file, tree, notes)


def _add_file(builder: LabelsBuilder, file: Path, notes: Notes) -> None:
    pictures = _from_csv(file) if file.suffix.lower() == ".csv" else _from_json(file)
    attributes = [region.region_attributes for _, regions in pictures for region in regions]
    used = sorted({key for each in attributes for key, value in each.items() if _text(value)})
    keys = best_named(used, CLASS_COLUMNS) or used
    if len(keys) > 1 and any(len({_text(each.get(key)) for key in keys}) > 1 for each in attributes):
        raise BoxpaintError(
            f"{file}: the class could be the attribute {' or '.join(map(repr, keys))}. "
            "Rename the right one to `class_name`."
        )
    notes.add(f"files that name no classes, every box called {UNNAMED_CLASS!r}", file, not keys)
    for name, regions in pictures:
        builder.add_picture(name, file)
        for region in regions:
            if box := _box(region.shape_attributes, file, notes):
                if label := _text(region.region_attributes.get(keys[0])) if keys else UNNAMED_CLASS:
                    builder.add_box(label, box)
                notes.add("shapes without a class, dropped", f"{name} in {file}", not label)


def _from_json(file: Path) -> list[tuple[str, list[_Region]]]:
    document: Any = read_json(file, object, _KIND)
    if isinstance(document, dict):
        document = document.get("_via_img_metadata", document)
    pictures = converted(
        list(document.values()) if isinstance(document, dict) else document, list[_Picture], file, _KIND
    )
    return [
        (p.filename, list(p.regions.values()) if isinstance(p.regions, dict) else p.regions) for p in pictures
    ]


def _from_csv(file: Path) -> list[tuple[str, list[_Region]]]:
    table = read_table(file, lambda cells: set(_COLUMNS) <= set(map(plain, cells)))
    if table is None:
        raise BoxpaintError(f"{file}: lacks the columns of {_KIND}. Export it again.")
    columns = [list(map(plain, table.header)).index(name) for name in _COLUMNS]
    pictures: dict[str, list[_Region]] = {}
    for line, cells in table.rows:
        name, shape, attributes = (cells[column] for column in columns)
        text = f'{{"shape_attributes": {shape or "{}"}, "region_attributes": {attributes or "{}"}}}'
        region = decode_json(text.encode(), _Region, f"{file}, line {line}", _KIND)
        pictures.setdefault(name, []).extend([region] if region.shape_attributes.name else [])
    return list(pictures.items())


def _text(value: object) -> str:
    """An attribute's value. That of check boxes is a map of the options."""
    if isinstance(value, dict):
        return " ".join(sorted(option for option, is_on in value.items() if is_on))
    return "" if value is None else str(value).strip()


def _box(shape: _Shape, file: Path, notes: Notes) -> Box | None:
    if shape.name == "rect":
        x, y, width, height = _or_nan(shape.x, shape.y, shape.width, shape.height)
        return x, y, x + width, y + height
    notes.add(NO_INSIDE if shape.name == "point" else ENCLOSED, file)
    if shape.name in ("circle", "ellipse"):
        x, y, across, down = _or_nan(shape.cx, shape.cy, shape.rx or shape.r, shape.ry or shape.r)
        return box_around_ellipse(x, y, across, down, math.degrees(shape.theta or 0))
    if shape.name in ("polygon", "polyline"):  # an outline that is left open becomes a polyline
        return enclosing_box(_or_nan(*shape.all_points_x), _or_nan(*shape.all_points_y))
    if shape.name != "point":
        raise BoxpaintError(
            f"{file}: a shape is called {shape.name!r}, as none of VIA's is. Export it again."
        )
    return None


def _or_nan(*values: float | None) -> list[float]:
    return [math.nan if value is None else value for value in values]
