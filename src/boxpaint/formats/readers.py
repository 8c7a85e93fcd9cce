"""The formats that datasets can be read from, and telling which one a dataset is in."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from boxpaint.errors import BoxpaintError
from boxpaint.formats import coco, cvat, labelme, sg2im, visual_genome, voc, yolo
from boxpaint.formats.labels import Labels
from boxpaint.formats.notes import Notes
from boxpaint.formats.tree import Tree


@dataclass(frozen=True)
class Reader:
    find: Callable[[Tree], list[Path]]  # the format's files, or none
    read: Callable[[list[Path], Tree, Notes], Labels]
    # Such files pair with pictures by stem, and a picture without one has no objects.
    has_file_a_picture: bool = False


READERS = {
    "COCO": Reader(coco.find, coco.read),
    "Pascal VOC": Reader(voc.find, voc.read, has_file_a_picture=True),
    "YOLO": Reader(yolo.find, yolo.read, has_file_a_picture=True),
    "CVAT XML": Reader(cvat.find, cvat.read),
    "LabelMe": Reader(labelme.find, labelme.read, has_file_a_picture=True),
    "Visual Genome": Reader(visual_genome.find, visual_genome.read),
    "sg2im": Reader(sg2im.find, sg2im.read),
}


def recognise(tree: Tree) -> tuple[str, list[Path]]:
    """The name of the dataset's one format, and its files."""
    found = {name: files for name, reader in READERS.items() if (files := reader.find(tree))}
    if not found:
        raise BoxpaintError(
            f"{tree.path}: holds no labels in a known format ({', '.join(READERS)}). "
            "Give the folder that an export was unpacked into, or its annotation file."
        )
    if len(found) > 1:
        listed = "".join(
            f"\n  {name}: {files[0]}" + (f" and {len(files) - 1:,} more" if len(files) > 1 else "")
            for name, files in found.items()
        )
        raise BoxpaintError(
            f"{tree.path}: holds labels in several formats. Give the file or folder of one of them, "
            f"with --images if its pictures lie elsewhere:{listed}"
        )
    return found.popitem()
