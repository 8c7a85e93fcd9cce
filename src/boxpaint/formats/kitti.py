"""KITTI's object labels: a text file a picture, with a row of a class and 14 numbers for each object."""

from dataclasses import replace
from pathlib import Path

from boxpaint.errors import BoxpaintError
from boxpaint.formats.labels import Labels, LabelsBuilder
from boxpaint.formats.names import name_key
from boxpaint.formats.notes import Notes
from boxpaint.formats.parsing import parse_numbers, read_lines
from boxpaint.formats.reading import read_each, without_strays
from boxpaint.formats.signatures import signature
from boxpaint.formats.split_lists import listed_in_splits
from boxpaint.formats.tree import Tree

_NUMBERS = 14  # truncation, occlusion, angle, the box's left, top, right and bottom, and seven of the 3D box

SIGNATURES = {
    ".txt": signature(
        rb"\A\W{0,8}[^\s\d#][^\r\n:]{0,80}?(?:[ \t]+-?[\d.][\d.eE+-]*){14,15}[ \t]*(?:[\r\n]|\Z)"
    )
}


def read(files: list[Path], tree: Tree, notes: Notes) -> Labels:
    labels = read_each(without_strays(files, _add_file, tree, notes), _add_file, notes)
    # KITTI's test pictures have no labels, and the same names as the labelled ones.
    listed = {name_key(name): split for name, _, split in listed_in_splits(files, tree) if split != "test"}
    return replace(labels, splits=[listed.get(name_key(name), "") for name in labels.pictures])


def _add_file(builder: LabelsBuilder, file: Path, notes: Notes) -> None:
    builder.add_picture(file.name, file)
    for line, row in read_lines(file):
        fields, place = row.split(), f"{file}, line {line}"
        if len(fields) <= _NUMBERS:
            raise BoxpaintError(f"{place}: has {len(fields)} values. A KITTI row is a class and 14 numbers.")
        start = len(fields) - _NUMBERS  # a class's name may have spaces
        if start > 1 and fields[start - 1].lstrip("-").replace(".", "", 1).isdecimal():  # a score comes last
            start -= 1
        x0, y0, x1, y1 = parse_numbers(fields[start + 3 : start + 7], place, "an edge of the box")
        if (name := " ".join(fields[:start])).lower() == "dontcare":
            notes.add("DontCare regions, dropped", place)
        else:
            builder.add_box(name, (x0, y0, x1, y1))
