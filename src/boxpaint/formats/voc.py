"""Pascal VOC: an XML file a picture, and lists of splits in `ImageSets/Main`."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from boxpaint.formats.labels import Labels, LabelsBuilder, box_around_rotated, paired_name
from boxpaint.formats.notes import ROTATED, Notes
from boxpaint.formats.parsing import parse_number, read_lines, read_xml
from boxpaint.formats.records import Record
from boxpaint.formats.splits import split_of_file
from boxpaint.formats.tree import Tree, in_folders_holding
from boxpaint.runtime.files import write_whole, written_aside

_SIGNATURE = re.compile(rb"<annotation[\s>/]")
_EDGES = ("xmin", "ymin", "xmax", "ymax")


def find(tree: Tree) -> list[Path]:
    return in_folders_holding(tree.files(".xml"), _SIGNATURE)


def read(files: list[Path], tree: Tree, notes: Notes) -> Labels:
    builder = LabelsBuilder()
    for file in files:
        root = read_xml(file) if file.stat().st_size else Element("annotation")
        if root.tag == "annotation":
            _add_picture(builder, root, file, notes)
        else:
            notes.add("XML files that are not annotations, passed over", file)
    if not tree.is_one_file:
        for home in dict.fromkeys(file.parent.parent for file in files):
            _add_split_lists(builder, home)
    return builder.build()


def write(folder: Path, records: Iterable[Record], class_ids: Mapping[str, int], split: str) -> None:
    stems = []
    for record in records:
        stems.append(os.fsencode(record.path.stem) + b"\n")
        root = Element("annotation")
        _add_texts(root, folder="JPEGImages", filename=record.path.name)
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


def _add_picture(builder: LabelsBuilder, root: Element, file: Path, notes: Notes) -> None:
    width, height = (
        parse_number(root.findtext(f"size/{side}", "").strip() or "0", file, f"<{side}>")
        for side in ("width", "height")
    )
    builder.add_picture(paired_name(file, root.findtext("filename", "").strip()), file, (width, height))
    for thing in root.iterfind("object"):  # direct children only: a <part> is not an object
        x0, y0, x1, y1 = (
            parse_number(thing.findtext(f"bndbox/{edge}"), file, f"an object's <bndbox> <{edge}>")
            for edge in _EDGES
        )
        box = x0, y0, x1, y1
        rotation = thing.findtext("attributes/attribute[name='rotation']/value")  # as CVAT exports it
        if rotation and (degrees := parse_number(rotation, file, "an object's rotation")):
            box = box_around_rotated(box, degrees)
            notes.add(ROTATED, file)
        builder.add_box(thing.findtext("name", ""), box)


def _add_split_lists(builder: LabelsBuilder, home: Path) -> None:
    for lists in (home / "ImageSets" / "Main", home / "ImageSets"):
        for file in sorted(lists.glob("[!.]*.txt")):
            # `cat_val.txt` is a list for one class, and `trainval.txt` is no split of its own.
            if file.stem.isalpha() and (split := split_of_file(file.stem)):
                for _, name in read_lines(file):
                    builder.add_picture(name, file, split=split)


def _add_texts(parent: Element, **texts: object) -> None:
    for tag, text in texts.items():
        SubElement(parent, tag).text = str(text)
