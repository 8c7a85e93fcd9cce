"""LabelMe: a JSON file a picture, with a list of shapes."""

import math
from pathlib import Path

import msgspec

from boxpaint.formats.labels import Labels, LabelsBuilder, paired_name
from boxpaint.formats.notes import ENCLOSED, NO_INSIDE, Notes
from boxpaint.formats.parsing import read_json
from boxpaint.formats.reading import read_each, without_strays
from boxpaint.formats.shapes import centred_box, enclosing_box
from boxpaint.formats.signatures import signature
from boxpaint.formats.tree import Tree

SIGNATURES = {".json": signature(rb'"shapes"\s*:\s*\[|"imagePath"\s*:')}


class _Shape(msgspec.Struct):
    label: str | int
    points: list[tuple[float, float]]
    shape_type: str | None = None  # early versions had only polygons


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape] | None = None
    image_path: str | None = None
    image_width: float | None = None
    image_height: float | None = None


def read(files: list[Path], tree: Tree, notes: Notes) -> Labels:
    return read_each(without_strays(files, _add_file, tree, notes), _add_file, notes)


def _add_file(builder: LabelsBuilder, file: Path, notes: Notes) -> None:
    document = read_json(file, _File, "a LabelMe file") if file.stat().st_size else _File([])
    if document.shapes is None:
        notes.add("JSON files without shapes, passed over", file)
        return
    size = document.image_width or 0, document.image_height or 0
    builder.add_picture(paired_name(file, document.image_path or ""), file, size)
    for shape in document.shapes:
        if len(shape.points) < 2 or shape.shape_type in ("point", "points", "line", "linestrip"):
            notes.add(NO_INSIDE, file)
            continue
        if shape.shape_type == "circle":  # its centre, then a point on its edge
            diameter = 2 * math.dist(*shape.points[:2])
            box = centred_box(*shape.points[0], diameter, diameter)
        else:
            box = enclosing_box(*zip(*shape.points, strict=True))
        notes.add(ENCLOSED, file, shape.shape_type != "rectangle")
        builder.add_box(str(shape.label), box)
