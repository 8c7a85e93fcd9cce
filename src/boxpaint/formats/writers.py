"""The formats that labels can be written in."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from boxpaint.errors import BoxpaintError, unknown_name
from boxpaint.formats import coco, voc, yolo
from boxpaint.formats.records import Record
from boxpaint.formats.splits import split_folder


@dataclass(frozen=True)
class Writer:
    image_folder: str  # where the caller saves the pictures
    write_labels: Callable[[Path, Mapping[str, Iterable[Record]], Mapping[str, int]], None]
    numbers_by_place: bool = False  # a class's number is its place in a list of names, as in YOLO
    shares_folders: bool = False  # lists tell the splits apart, as in VOC

    def pictures_of(self, split: str) -> Path:
        """Where the caller saves a split's pictures, within the dataset's folder."""
        return (Path() if self.shares_folders else split_folder(Path(), split)) / self.image_folder

    def write(
        self,
        folder: Path,
        records: Iterable[Record],
        classes: Sequence[str],
        class_ids: Mapping[str, int],
        *,
        yolo_names: Sequence[str] = (),
        validation: Sequence[Record] = (),
        test: Sequence[Record] = (),
    ) -> None:
        """Write the labels of pictures that are already saved.

        Args:
            folder: The new dataset's folder.
            records: The pictures in `folder / image_folder`. They are gone through once.
            classes: Every class that they may have.
            class_ids: The source dataset's ids, which COCO keeps.
            yolo_names: The source dataset's `yolo_names`, which YOLO keeps.
            validation, test: Real pictures, each where `pictures_of` its split says.
        """
        if self.numbers_by_place:
            ids = yolo.class_numbers(classes, class_ids, yolo_names)
        else:
            spare = count(max(class_ids.values(), default=0) + 1)
            ids = {name: class_ids[name] if name in class_ids else next(spare) for name in classes}
        held_out = {name: each for name, each in [("val", validation), ("test", test)] if each}
        self.write_labels(folder, {"train": records, **held_out}, ids)


WRITERS = {
    "coco": Writer("images", coco.write),
    "yolo": Writer("images", yolo.write, numbers_by_place=True),
    "voc": Writer("JPEGImages", voc.write, shares_folders=True),
}


def writer_named(name: str) -> Writer:
    if name not in WRITERS:
        raise BoxpaintError(unknown_name("format", name, WRITERS))
    return WRITERS[name]
