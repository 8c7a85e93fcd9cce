"""CreateML: a JSON list of pictures, whose boxes are a centre, a width and a height in pixels."""

from pathlib import Path

import msgspec

from boxpaint.errors import BoxpaintError
from boxpaint.formats.labels import Labels, LabelsBuilder
from boxpaint.formats.notes import Notes
from boxpaint.formats.parsing import read_json
from boxpaint.formats.reading import read_in_splits
from boxpaint.formats.shapes import centred_box
from boxpaint.formats.signatures import signature
from boxpaint.formats.tree import Tree

SIGNATURES = {
    ".json": signature(rb'(?s)\A[^\[{]*\[(?=.*"image(?:filename)?"\s*:\s*").*"annotations?"\s*:\s*\[')
}


class _Coordinates(msgspec.Struct, gc=False):
    x: float
    y: float
    width: float
    height: float


class _Annotation(msgspec.Struct, gc=False):
    label: str | int
    coordinates: _Coordinates


class _Picture(msgspec.Struct, gc=False):
    # Apple documents the second and the last key. Roboflow and labelImg write the other two.
    image: str = ""
    imagefilename: str = ""
    annotations: list[_Annotation] | None = None
    annotation: list[_Annotation] | None = None


def read(files: list[Path], tree: Tree, notes: Notes) -> Labels:
    return read_in_splits(files, _add_file, tree, notes)


def _add_file(builder: LabelsBuilder, file: Path, notes: Notes) -> None:
    for at, picture in enumerate(read_json(file, list[_Picture], "a CreateML file")):
        annotations = picture.annotation if picture.annotations is None else picture.annotations
        if annotations is None or not (name := picture.image or picture.imagefilename):
            raise BoxpaintError(f"{file}: entry {at} needs an `image` and its `annotations`. Add them.")
        builder.add_picture(name, file)
        for each in annotations:
            builder.add_box(str(each.label), centred_box(*msgspec.structs.astuple(each.coordinates)))
