"""Hugging Face's ImageFolder: `metadata.jsonl` has a line a picture, with boxes as in COCO."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from boxpaint.errors import BoxpaintError
from boxpaint.formats.labels import Labels, LabelsBuilder, class_name, with_numbers_as_ids
from boxpaint.formats.notes import Notes
from boxpaint.formats.parsing import decode_json, parse_yaml, read_bytes, read_lines
from boxpaint.formats.reading import read_in_splits
from boxpaint.formats.signatures import signature
from boxpaint.formats.tree import Tree

SIGNATURES = {".jsonl": signature(rb'(?s)\A(?=.*"file_name"\s*:).*"bbox(?:es)?"\s*:')}

_BBox = tuple[float, float, float, float]  # x, y, width, height
_Classes = list[str | int] | str | int | None


class _Objects(msgspec.Struct, gc=False):
    """All of a picture's objects, in lists; or one object."""

    bbox: list[_BBox | float] = []
    bboxes: list[_BBox] = []
    category_name: _Classes = None
    category: _Classes = None
    categories: _Classes = None
    label: _Classes = None
    labels: _Classes = None
    category_id: _Classes = None


class _Line(msgspec.Struct, gc=False):
    file_name: str
    objects: _Objects | list[_Objects] | None
    width: float | None = None
    height: float | None = None


def read(files: list[Path], tree: Tree, notes: Notes) -> Labels:
    labels = with_numbers_as_ids(read_in_splits(files, _add_file, tree, notes))
    card = tree.named("README.md")
    names = _card_names(card) if card else {}
    if not labels.class_ids or not names.keys() >= set(labels.classes):
        return labels
    ids = {name: int(number) for number, name in names.items()}
    return replace(labels.with_class_names([names[number] for number in labels.classes]), class_ids=ids)


def _add_file(builder: LabelsBuilder, file: Path, notes: Notes) -> None:
    for number, text in read_lines(file):
        place = f"{file}, line {number}"
        line = decode_json(text.encode(), _Line, place, "a picture with `file_name` and `objects`")
        builder.add_picture(line.file_name, file, (line.width or 0, line.height or 0))
        for each in [line.objects] if isinstance(line.objects, _Objects) else line.objects or ():
            boxes: list[Any] = each.bbox or each.bboxes
            named: Any = next((own for own in msgspec.structs.astuple(each)[2:] if own is not None), [])
            boxes, names = (boxes, named) if isinstance(named, list) else ([tuple(boxes)], [named])
            try:
                for name, (x, y, width, height) in zip(names, boxes, strict=True):
                    builder.add_box(str(name), (float(x), float(y), x + width, y + height))
            except (TypeError, ValueError):
                raise BoxpaintError(
                    f"{place}: give each object a `category` and a `bbox` of x, y, width and height."
                ) from None


def _card_names(card: Path) -> dict[str, str]:
    """Names by number, if the YAML at the head of the dataset's card has exactly one `class_label`."""
    parts = read_bytes(card).split(b"---", 2)
    pending = [parse_yaml(parts[1], card)] if len(parts) == 3 and b"class_label" in parts[1] else []
    found, seen = [], set()
    while pending:
        if isinstance(node := pending.pop(), dict | list) and id(node) not in seen:  # YAML may repeat a node
            seen.add(id(node))
            pending += node.values() if isinstance(node, dict) else node
            if isinstance(node, dict) and isinstance(node.get("class_label"), dict):
                found.append(node["class_label"].get("names"))
    if len(found) != 1 or not isinstance(found[0], dict | list):
        return {}
    pairs = found[0].items() if isinstance(found[0], dict) else enumerate(found[0])
    return {str(number): class_name(str(name), card) for number, name in pairs if str(number).isdecimal()}
