"""Label Studio's JSON and JSON-MIN: a list of tasks, with shapes in percent of the picture."""

from pathlib import Path
from typing import Any

import msgspec

from boxpaint.errors import BoxpaintError
from boxpaint.formats.labels import FRACTIONS, Labels, LabelsBuilder
from boxpaint.formats.names import PICTURE_SUFFIXES, without_address
from boxpaint.formats.notes import ENCLOSED, NO_INSIDE, ROTATED, Notes
from boxpaint.formats.parsing import converted, read_json
from boxpaint.formats.reading import read_in_splits
from boxpaint.formats.shapes import box_around_ellipse, cos_and_sin, enclosing_box
from boxpaint.formats.signatures import signature
from boxpaint.formats.tree import Tree
from boxpaint.layout import Box

SIGNATURES = {".json": signature(rb'"(?:(?:rectangle|polygon|ellipse)labels|was_cancelled|from_name)"\s*:')}

_KIND = "a Label Studio export"
_CLASS_KEYS = ("rectanglelabels", "polygonlabels", "ellipselabels", "labels", "choices")


class _Result(msgspec.Struct, gc=False):
    id: str | int | None = None  # a shape and its class may be two results with one id
    from_name: str = "object"
    value: dict[str, Any] = {}
    original_width: float | None = None
    original_height: float | None = None


class _Annotation(msgspec.Struct, gc=False):
    result: list[_Result]
    was_cancelled: bool = False
    ground_truth: bool = False
    updated_at: str | None = None


class _Shape(msgspec.Struct, gc=False):
    x: float | None = None
    y: float = 0
    width: float | None = None
    height: float | None = None
    radius_x: float | None = msgspec.field(default=None, name="radiusX")
    radius_y: float = msgspec.field(default=0, name="radiusY")
    rotation: float | None = None
    points: list[tuple[float, float]] = []


def read(files: list[Path], tree: Tree, notes: Notes) -> Labels:
    return read_in_splits(files, _add_file, tree, notes)


def _add_file(builder: LabelsBuilder, file: Path, notes: Notes) -> None:
    for at, task in enumerate(read_json(file, list[dict[str, Any]], _KIND)):
        place = f"{file}, task {task.get('id', at)}"
        name, results = _picture_name(task, place), _results(task, place, notes)
        if results is None:
            notes.add("tasks that were skipped or not yet labelled, left out", place)
            continue
        sizes = (
            (r.original_width, r.original_height) for r in results if r.original_width and r.original_height
        )
        size = next(sizes, FRACTIONS)
        builder.add_picture(name, file, size)
        regions: dict[object, dict[str, Any]] = {}
        for result in results:
            regions.setdefault(result.id or id(result), {"from_name": result.from_name}).update(result.value)
        for value in regions.values():
            if box := _box(converted(value, _Shape, place, _KIND), size, place, notes):
                # A plain <Rectangle> has no class, and its tag's name stands for one.
                names = next((value[key] for key in _CLASS_KEYS if key in value), [value["from_name"]])
                if names := converted(names, list[str | int], place, _KIND):
                    builder.add_box(str(names[0]), box)
                notes.add("shapes without a class, dropped", place, not names)
                notes.add("shapes with several classes, given the first", place, len(names) > 1)


def _picture_name(task: dict[str, Any], place: str) -> str:
    data = task["data"] if isinstance(task.get("data"), dict) else task
    for value in (data.get("image"), *data.values()):
        if isinstance(value, str) and without_address(value).lower().endswith(PICTURE_SUFFIXES):
            return value
    raise BoxpaintError(f"{place}: its `data` names no picture file. Export a project of pictures, as JSON.")


def _results(task: dict[str, Any], place: str, notes: Notes) -> list[_Result] | None:
    """Those of the task's ground truth, else of its latest annotation. Predictions are not labels."""
    if not isinstance(task.get("data"), dict):  # JSON-MIN has a list of shapes under each tag's name
        tags = {tag: own for tag, own in task.items() if isinstance(own, list)}
        shapes = [
            s | {"from_name": t, "value": s} for t, own in tags.items() for s in own if isinstance(s, dict)
        ]
        return converted(shapes, list[_Result], place, _KIND)
    annotations = converted(task.get("annotations", task.get("completions")), list[_Annotation], place, _KIND)
    done = [each for each in reversed(annotations) if not each.was_cancelled]
    notes.add("tasks with several annotations, the ground truth or the latest used", place, len(done) > 1)
    return max(done, key=lambda each: (each.ground_truth, each.updated_at or "")).result if done else None


def _box(shape: _Shape, size: tuple[float, float], place: str, notes: Notes) -> Box | None:
    across, down, degrees = size[0] / 100, size[1] / 100, shape.rotation or 0
    if degrees and size == FRACTIONS:
        raise BoxpaintError(f"{place}: a shape is rotated. Add its `original_width` and `original_height`.")
    if len(shape.points) > 2:
        notes.add(ENCLOSED, place)
        return enclosing_box([x * across for x, _ in shape.points], [y * down for _, y in shape.points])
    if shape.x is None or (shape.radius_x is None and None in (shape.width, shape.height)):
        notes.add(f"brush strokes, choices, {NO_INSIDE}", place)
        return None
    x, y = shape.x * across, shape.y * down
    if shape.radius_x is not None:  # its x and y are the centre
        notes.add(ENCLOSED, place)
        return box_around_ellipse(x, y, shape.radius_x * across, shape.radius_y * down, degrees)
    notes.add(ROTATED, place, bool(degrees))
    # A rectangle turns clockwise about its top left corner.
    width, height, (cos, sin) = (shape.width or 0) * across, (shape.height or 0) * down, cos_and_sin(degrees)
    corners = (0, 0), (width, 0), (0, height), (width, height)
    return enclosing_box(
        [x + a * cos - b * sin for a, b in corners], [y + a * sin + b * cos for a, b in corners]
    )
