"""Pascal VOC: an XML file a picture, and lists of splits in `ImageSets/Main`. Also roLabelImg's."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from boxpaint.formats.labels import Labels, LabelsBuilder, concatenate, paired_name
from boxpaint.formats.names import portable_stem
from boxpaint.formats.notes import ROTATED, Notes
from boxpaint.formats.parsing import parse_number, parse_numbers, read_xml
from boxpaint.formats.reading import read_each, without_strays
from boxpaint.formats.records import Record
from boxpaint.formats.shapes import box_around_rotated, centred_box
from boxpaint.formats.signatures import signature
from boxpaint.formats.split_lists import listed_in_splits
from boxpaint.formats.tree import Tree
from boxpaint.layout import Box
from boxpaint.runtime.files import write_whole, written_aside

SIGNATURES = {".xml": signature(rb"<annotation[\s>/]")}

_EDGES = ("xmin", "ymin", "xmax", "ymax")
_ROTATED_FIELDS = ("cx", "cy", "w", "h", "angle")  # roLabelImg's, with the angle in radians


def read(files: list[Path], tree: Tree, notes: Notes) -> Labels:
    listed = LabelsBuilder()
    for name, file, split in listed_in_splits(files, tree):
        listed.add_picture(name, file, split=split)
    labels = read_each(without_strays(files, _add_file, tree, notes), _add_file, notes)
    return concatenate([labels, listed.build()])


def write(folder: Path, splits: Mapping[str, Iterable[Record]], class_ids: Mapping[str, int]) -> None:
    for split, records in splits.items():
        _write_split(folder, records, split)


def _write_split(folder: Path, records: Iterable[Record], split: str) -> None:
    stems = []
    for record in records:
        stems.append(f"{portable_stem(record.path.stem)}\n".encode())
        root = Element("annotation")
        _add_texts(root, folder="JPEGImages", filename=portable_stem(record.path.name))
        _add_texts(SubElement(root, "size"), width=record.size[0], height=record.size[1], depth=3)
        for label, corners in record.pixel_boxes():
            thing = SubElement(root, "object")
            _add_texts(thing, name=label, pose="Unspecified", truncated=0, difficult=0)
            edges = (int(edge) if edge.is_integer() else edge for edge in corners)
            _add_texts(SubElement(thing, "bndbox"), **dict(zip(_EDGES, edges, strict=True)))
        indent(root)
        with written_aside(folder / "Annotations" / f"{record.path.stem}.xml", sync=False) as aside:
            aside.write_bytes(tostring(root, "utf-8") + b"\n")
    write_whole(folder / "ImageSets" / "Main" / f"{split}.txt", b"".join(stems))


def _add_file(builder: LabelsBuilder, file: Path, notes: Notes) -> None:
    root = read_xml(file) if file.stat().st_size else Element("annotation")
    if root.tag != "annotation":
        notes.add("XML files that are not annotations, passed over", file)
        return
    size = root.find("size")
    sides = ("" if size is None else size.findtext(side, "").strip() for side in ("width", "height"))
    width, height = parse_numbers([side or "0" for side in sides], file, "a side in <size>")
    builder.add_picture(paired_name(file, root.findtext("filename", "").strip()), file, (width, height))
    for thing in root.findall("object"):  # direct children only: a <part> is not an object
        builder.add_box(thing.findtext("name", ""), _box(thing, file, notes))


def _box(thing: Element, file: Path, notes: Notes) -> Box:
    if (turned := thing.find("robndbox")) is not None:
        x, y, width, height, radians = _numbers(turned, _ROTATED_FIELDS, file)
        box, degrees = centred_box(x, y, width, height), math.degrees(radians)
    else:
        edges = thing.find("bndbox")
        x0, y0, x1, y1 = _numbers(Element("bndbox") if edges is None else edges, _EDGES, file)
        box, degrees = (x0, y0, x1, y1), 0
        if (attributes := thing.find("attributes")) is not None:  # as CVAT exports a rotation
            rotation = attributes.findtext("attribute[name='rotation']/value")
            degrees = parse_number(rotation or "0", file, "an object's rotation")
    notes.add(ROTATED, file, bool(degrees))
    return box_around_rotated(box, degrees) if degrees else box


def _numbers(parent: Element, tags: tuple[str, ...], file: Path) -> list[float]:
    try:
        return [float(parent.findtext(tag, "")) for tag in tags]
    except ValueError:
        return [
            parse_number(parent.findtext(tag), file, f"an object's <{parent.tag}> <{tag}>") for tag in tags
        ]


def _add_texts(parent: Element, **texts: object) -> None:
    for tag, text in texts.items():
        SubElement(parent, tag).text = str(text)
