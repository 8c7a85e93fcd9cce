"""DOTA: a text file a picture, with a row an object: four corners in pixels, the class and a difficulty."""

from pathlib import Path

from boxpaint.errors import BoxpaintError
from boxpaint.formats.labels import Labels, LabelsBuilder
from boxpaint.formats.notes import ROTATED, Notes
from boxpaint.formats.parsing import parse_numbers, read_lines
from boxpaint.formats.reading import read_each, without_strays
from boxpaint.formats.shapes import enclosing_box
from boxpaint.formats.signatures import signature
from boxpaint.formats.tree import Tree

# A corner must lie past 2 pixels, or the row is YOLO's with more columns.
SIGNATURES = {
    ".txt": signature(
        rb"(?m)(?:^|\r)\W{0,4}(?=\S+[ \t,]+(?:\S+[ \t,]+){0,6}(?:[1-9]\d|[2-9]))"
        rb"(?:-?\d[\d.eE+-]*[ \t,]+){8}[^\s\d.,-]"
    )
}


def read(files: list[Path], tree: Tree, notes: Notes) -> Labels:
    return read_each(without_strays(files, _add_file, tree, notes), _add_file, notes)


def _add_file(builder: LabelsBuilder, file: Path, notes: Notes) -> None:
    builder.add_picture(file.name, file)
    for line, row in read_lines(file):
        if row.startswith(("imagesource", "gsd", "acquisition")):
            continue
        fields, place = row.replace(",", " ").split(), f"{file}, line {line}"
        if len(fields) < 9:
            raise BoxpaintError(
                f"{place}: has {len(fields)} values. A DOTA row is four corners' x and y, then the class."
            )
        corners = parse_numbers(fields[:8], place, "a corner")
        xs, ys = corners[0::2], corners[1::2]
        notes.add(ROTATED, place, len({*xs}) > 2 or len({*ys}) > 2)
        has_difficulty = len(fields) > 9 and fields[-1].lstrip("-").isdecimal()
        builder.add_box(" ".join(fields[8 : len(fields) - has_difficulty]), enclosing_box(xs, ys))
