"""The formats that labels can be written in."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from boxpaint.errors import BoxpaintError, unknown_name
from boxpaint.formats import coco, voc, yolo
from boxpaint.formats.records import Record


@dataclass(frozen=True)
class Writer:
    image_folder: str  # where the caller saves the pictures
    first_id: int  # the format's custom, for classes that bring no id
    write_labels: Callable[[Path, Sequence[Record], Mapping[str, int]], None]

    def write(
        self, folder: Path, records: Sequence[Record], classes: Sequence[str], class_ids: Mapping[str, int]
    ) -> None:
        """Write the labels of pictures that are already in `folder / image_folder`."""
        spare = count(max(class_ids.values(), default=self.first_id - 1) + 1)
        ids = {name: class_ids[name] if name in class_ids else next(spare) for name in classes}
        self.write_labels(folder, records, ids)


WRITERS = {
    "coco": Writer("images", 1, coco.write),
    "yolo": Writer("images", 0, yolo.write),
    "voc": Writer("JPEGImages", 0, voc.write),
}


def writer_named(name: str) -> Writer:
    if name not in WRITERS:
        raise BoxpaintError(unknown_name("format", name, WRITERS))
    return WRITERS[name]
