"""COCO JSON: a file lists pictures, categories and annotations, which refer to each other by id."""

import json
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, count, repeat
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from boxpaint.errors import BoxpaintError
from boxpaint.formats.labels import Labels, class_name, concatenate
from boxpaint.formats.names import portable_stem
from boxpaint.formats.notes import ENCLOSED, ROTATED, Notes
from boxpaint.formats.parsing import read_json
from boxpaint.formats.records import Record
from boxpaint.formats.shapes import box_around_rotated, enclosing_box
from boxpaint.formats.signatures import signature
from boxpaint.formats.splits import SPLITS, split_folder
from boxpaint.formats.tree import Tree
from boxpaint.runtime.files import written_aside

SIGNATURES = {
    ".json": signature(rb'(?s)\A[^\[{]*\{.*(?:"(?:images|annotations)"\s*:\s*\[|"(?:category_id|file_name)")')
}

Id = int | float | str


class _Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str
    width: float | None = None
    height: float | None = None


class _Category(msgspec.Struct, gc=False):
    id: Id
    name: str | int
    supercategory: Any = None


class _Attributes(msgspec.Struct, gc=False):
    rotation: Any = 0  # CVAT's degrees, by which `bbox` is still to be turned


class _Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id | None = None  # captions and panoptic segments have none
    bbox: tuple[float | None, ...] | None = None
    iscrowd: bool | float | None = None
    attributes: _Attributes | list[Any] | str | None = None
    segmentation: msgspec.Raw = msgspec.Raw(b"null")  # most of a file: parsed only where there is no bbox


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation] | None = None
    categories: list[_Category] = []


def read(files: list[Path], tree: Tree, notes: Notes) -> Labels:
    # A split whose file was cut to nothing must be an error, not a smaller dataset.
    emptied = [file for file in map(Path, tree.files(".json")) if not file.stat().st_size]
    splits = {file: tree.split_of_file(file) for file in files + emptied}
    in_order = sorted(splits, key=lambda file: (*SPLITS, "").index(splits[file]))  # training's ids come first
    return concatenate([read_file(file, splits[file], notes) for file in in_order])


def read_file(file: Path, split: str, notes: Notes, keep_crowds: bool = True) -> Labels:
    document = read_json(file, _File, "a COCO file")
    images, annotations = document.images, document.annotations or []
    if document.annotations is None or (annotations and all(a.category_id is None for a in annotations)):
        notes.add("files without boxes (captions, panoptic segments, picture lists), passed over", file)
        images, annotations = [], []

    if unknown := sum(each.category_id == "NaN" for each in annotations):
        notes.add("boxes whose category_id is NaN, dropped", file, unknown)
        annotations = [each for each in annotations if each.category_id != "NaN"]

    categories = document.categories
    named = _indices([a.category_id for a in annotations], [c.id for c in categories], file, "category")
    if (named < 0).any():
        stray = annotations[int(named.argmin())].category_id
        raise BoxpaintError(f"{file}: an annotation has category_id {stray!r}. Add that id to `categories`.")
    names = [class_name(str(category.name), file) for category in categories]
    index = {name: at for at, name in enumerate(dict.fromkeys(names))}
    # Roboflow's parent category has no boxes and may share a child's name: the child's id must win.
    is_used = np.bincount(named, minlength=len(names)) > 0
    parents = {str(each.supercategory) for each in categories if each.supercategory != each.name}
    ids = {
        names[at]: _plain_id(categories[at].id)
        for at in np.argsort(is_used, kind="stable")
        if is_used[at] or not _is_placeholder(categories[at], parents)
    }

    labels = Labels(
        pictures=[image.file_name for image in images],
        sources=[str(file)] * len(images),
        splits=[split] * len(images),
        sizes=np.array([(image.width or 0, image.height or 0) for image in images], float).reshape(-1, 2),
        owners=_indices([a.image_id for a in annotations], [image.id for image in images], file, "image"),
        boxes=_corners(annotations, file, notes),
        labels=np.array([index[name] for name in names], np.intp)[named],
        classes=list(index),
        class_ids={name: number for name, number in ids.items() if isinstance(number, int)},
    )
    crowds = np.array([a.iscrowd for a in annotations], float) > 0
    notes.add(
        f"crowd boxes, {'each kept as one object' if keep_crowds else 'dropped'}", file, int(crowds.sum())
    )
    listed = labels.owners >= 0
    notes.add("boxes of pictures that their file does not list, dropped", file, int((~listed).sum()))
    return labels.with_boxes(listed & (keep_crowds | ~crowds))


def write(folder: Path, splits: Mapping[str, Iterable[Record]], class_ids: Mapping[str, int]) -> None:
    image_ids, numbers = count(1), count(1)  # they run on through the splits, so that files can be merged
    for split, records in splits.items():
        _write_split(split_folder(folder, split), records, class_ids, image_ids, numbers)


def _write_split(
    folder: Path,
    records: Iterable[Record],
    class_ids: Mapping[str, int],
    image_ids: Iterator[int],
    numbers: Iterator[int],
) -> None:
    # `json.dumps` escapes to ASCII, which suits pycocotools: it opens the file in the system's encoding.
    categories = [{"id": number, "name": name, "supercategory": ""} for name, number in class_ids.items()]
    with (
        written_aside(folder / "annotations.json") as aside,
        aside.open("w") as out,
        TemporaryFile("w+", dir=folder) as annotations,  # they follow all the pictures, and may be millions
    ):
        out.write(f'{{"info": {{}}, "licenses": [], "categories": {json.dumps(categories)}, "images": [')
        separator = ""
        for place, record in enumerate(records):
            width, height = record.size
            image = {
                "id": (image_id := next(image_ids)),
                "file_name": portable_stem(record.path.name),
                "width": width,
                "height": height,
            }
            out.write(", " * (place > 0) + json.dumps(image))
            for label, (x0, y0, x1, y1) in record.pixel_boxes():
                annotation = {
                    "id": next(numbers),
                    "image_id": image_id,
                    "category_id": class_ids[label],
                    "bbox": [x0, y0, round(x1 - x0, 4), round(y1 - y0, 4)],
                    "area": round((x1 - x0) * (y1 - y0), 4),
                    "iscrowd": 0,
                    "segmentation": [],
                }
                annotations.write(separator + json.dumps(annotation))
                separator = ", "
        out.write('], "annotations": [')
        annotations.seek(0)
        shutil.copyfileobj(annotations, out)
        out.write("]}")


def _plain_id(written: Id | None) -> Id | None:
    """7, 7.0, "7" and "7.0" are one id."""
    if isinstance(written, float):
        return int(written) if written.is_integer() else written
    whole = isinstance(written, str) and re.fullmatch(r"\s*(\d{1,18})(?:\.0*)?\s*", written)
    return int(whole[1]) if whole else written


def _is_placeholder(category: _Category, parents: set[str]) -> bool:
    """Whether a category is a heading, like Roboflow's first, which other formats do not number."""
    name = str(category.name)
    is_first_and_top = _plain_id(category.id) == 0 and category.supercategory == "none"
    return is_first_and_top or name in parents or name.strip("_").lower() == "background"


def _indices(wanted: list[Any], ids: list[Id], file: Path, kind: str) -> NDArray[np.intp]:
    """Where each wanted id is among `ids`, or -1."""
    index = {each: at for at, each in enumerate(ids)}
    if len(index) < len(ids):
        repeated = next(each for at, each in enumerate(ids) if index[each] != at)
        raise BoxpaintError(
            f"{file}: the {kind} id {repeated!r} is listed twice. Give each {kind} its own id."
        )
    found = np.fromiter(map(index.get, wanted, repeat(-1)), np.intp, len(wanted))
    if (found < 0).any():
        plain = {_plain_id(each): at for each, at in index.items()}
        found[found < 0] = [plain.get(_plain_id(wanted[at]), -1) for at in np.flatnonzero(found < 0)]
    return found


def _corners(annotations: list[_Annotation], file: Path, notes: Notes) -> NDArray[np.float64]:
    sized = [each.bbox or _polygon_bbox(each, file, notes) for each in annotations]
    if odd := next((bbox for bbox in sized if len(bbox) != 4), None):
        raise BoxpaintError(f"{file}: a bbox has {len(odd)} numbers. Write four: [x, y, width, height].")
    boxes = np.fromiter(chain.from_iterable(sized), float, 4 * len(sized)).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    for at, each in enumerate(annotations):
        degrees = isinstance(each.attributes, _Attributes) and each.attributes.rotation
        if degrees and isinstance(degrees, int | float) and bytes(each.segmentation) in (b"[]", b"null"):
            boxes[at] = box_around_rotated(tuple(boxes[at]), degrees)
            notes.add(ROTATED, file)
    return boxes


def _polygon_bbox(annotation: _Annotation, file: Path, notes: Notes) -> Sequence[float]:
    try:
        polygons = msgspec.json.decode(annotation.segmentation, type=list[list[float] | float], strict=False)
        numbers = [x for part in polygons for x in (part if isinstance(part, list) else [part])]
    except ValueError:
        numbers = []
    if len(numbers) < 2:
        raise BoxpaintError(
            f"{file}: an annotation of image {annotation.image_id!r} has neither a bbox nor a polygon. "
            "Add its bbox or remove it."
        )
    notes.add(ENCLOSED, file)
    x0, y0, x1, y1 = enclosing_box(numbers[0::2], numbers[1::2])
    return x0, y0, x1 - x0, y1 - y0
