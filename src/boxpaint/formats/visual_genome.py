"""Visual Genome: `objects.json`, with `image_data.json` for sizes and sg2im's `vg_splits.json` if present."""

from pathlib import Path

import msgspec

from boxpaint.formats.labels import UNKNOWN_SIZE, Labels, LabelsBuilder
from boxpaint.formats.notes import Notes
from boxpaint.formats.parsing import read_json
from boxpaint.formats.signatures import signature
from boxpaint.formats.splits import split_of_file
from boxpaint.formats.tree import Tree
from boxpaint.layout import Box

SIGNATURES = {".json": signature(rb'"object_id"')}

_KIND = "a Visual Genome file"


class Thing(msgspec.Struct, gc=False):
    object_id: int
    x: float
    y: float
    w: float
    h: float
    names: tuple[str, ...] = ()
    name: str = ""  # some releases have this in place of `names`

    def all_names(self) -> tuple[str, ...]:
        return self.names or (self.name,)

    def box(self) -> Box:
        return self.x, self.y, self.x + self.w, self.y + self.h


class _Scene(msgspec.Struct, gc=False):
    objects: list[Thing]
    image_id: int | None = None
    id: int | None = None  # its name in release 1.0


class _Picture(msgspec.Struct, gc=False):
    width: float
    height: float
    image_id: int | None = None
    id: int | None = None


def is_named_so(file: Path) -> bool:
    """Visual Genome's other files have objects too."""
    return file.stem.startswith("objects")


def read(files: list[Path], tree: Tree, notes: Notes) -> Labels:
    sizes_file, splits_file = tree.named("image_data.json"), tree.named("vg_splits.json")
    sizes = read_sizes(sizes_file) if sizes_file else {}
    splits = read_splits(splits_file) if splits_file else {}
    builder = LabelsBuilder()
    for file in files:
        for image_id, things in read_things(file, notes).items():
            builder.add_picture(
                f"{image_id}.jpg", file, sizes.get(image_id, UNKNOWN_SIZE), splits.get(image_id, "")
            )
            for thing in things:
                if name := thing.all_names()[0].strip():
                    builder.add_box(name, thing.box())
                else:
                    notes.add("objects without a name, dropped", file)
    return builder.build()


def read_things(file: Path, notes: Notes) -> dict[int, list[Thing]]:
    """The objects of each picture, by its id."""
    things: dict[int, list[Thing]] = {}
    for scene in read_json(file, list[_Scene], _KIND):
        if image_id := scene.image_id or scene.id:
            things.setdefault(image_id, []).extend(scene.objects)
        else:
            notes.add("records without an image_id, dropped", file)
    return things


def read_sizes(file: Path) -> dict[int | None, tuple[float, float]]:
    return {
        each.image_id or each.id: (each.width, each.height) for each in read_json(file, list[_Picture], _KIND)
    }


def read_splits(file: Path) -> dict[int, str]:
    """The split of each picture, in the file's order."""
    lists = read_json(file, dict[str, list[int]], "a file of splits")
    return {image_id: split_of_file(name) for name, ids in lists.items() for image_id in ids}
