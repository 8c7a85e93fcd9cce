"""What `boxpaint check` tells about a dataset, and its sheet of boxes over pictures."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from PIL import Image
from rich.cells import cell_len, set_cell_size

from boxpaint.data.dataset import Dataset, Split
from boxpaint.data.holdout import without_copies
from boxpaint.data.images import check_whole, open_rgb
from boxpaint.data.pixels import each_picture
from boxpaint.data.transforms import Transform
from boxpaint.drawing import contact_sheet, draw_boxes
from boxpaint.formats.notes import Notes
from boxpaint.size import Size

TINY_PIXELS = 4  # a box narrower or lower than this cannot show what it holds
_RARE_BOXES, _RARE_SHARE = (
    10,
    0.1,
)  # a rare class has fewer boxes than this, and than this share of the commonest
_CLASSES_LISTED = 20
_SHEET_PICTURES, _SHEET_COLUMNS, _TILE_SIDE = 20, 5, 320


@dataclass(frozen=True)
class SplitCounts:
    pictures: int
    boxes: int
    classes: int
    most_boxes: int  # in one picture
    tiny_boxes: int
    boxes_by_class: dict[str, int]


@dataclass(frozen=True)
class Report:
    dataset: Dataset
    size: Size
    splits: dict[str, SplitCounts]
    damaged: dict[str, str]  # file: what is wrong with it

    def as_json(self) -> dict[str, Any]:
        return {
            "path": str(self.dataset.path),
            "format": self.dataset.format,
            "classes": self.dataset.classes,
            "class_ids": self.dataset.class_ids,
            "size": list(self.size),
            "splits": {name: asdict(counts) for name, counts in self.splits.items()},
            "notes": [asdict(note) for note in self.dataset.notes],
            "benchmark": self.dataset.comparisons,
            "damaged": list(self.damaged),
        }

    def as_text(self) -> str:
        splits, classes = self.splits.values(), self.dataset.classes
        by_size = sorted(classes, key=lambda name: -sum(split.boxes_by_class[name] for split in splits))
        rows = [
            ("pictures", [split.pictures for split in splits]),
            ("classes", [split.classes for split in splits]),
            ("most boxes in a picture", [split.most_boxes for split in splits]),
            (f"boxes under {TINY_PIXELS} pixels at {self.size}", [split.tiny_boxes for split in splits]),
            ("boxes", [split.boxes for split in splits]),
            *(
                (f"  {name}", [split.boxes_by_class[name] for split in splits])
                for name in by_size[:_CLASSES_LISTED]
            ),
        ]
        width = max(cell_len(title) for title, _ in rows)
        lines = [f"{self.dataset.path}: {self.dataset.format}", ""]
        lines.append(" " * width + "".join(f"{name:>11}" for name in self.splits))
        lines += [
            set_cell_size(title, width) + "".join(f"{n:>11,}" for n in counts) for title, counts in rows
        ]
        if len(classes) > _CLASSES_LISTED:
            lines.append(f"  and {len(classes) - _CLASSES_LISTED:,} rarer classes, which --json lists")
        return "\n".join([*lines, "", *(self.dataset.remarks() or ["Nothing was repaired or left out."])])

    def sheet(self) -> Image.Image | None:
        """Pictures that the notes name, then a seeded choice of the rest. None if all are damaged."""
        examples = {note.example for note in self.dataset.notes}
        whole = [
            (split, index)
            for split in self.dataset.splits.values()
            for index, file in enumerate(split.files)
            if file not in self.damaged
        ]
        shuffled = [whole[at] for at in np.random.default_rng(0).permutation(len(whole))]
        shuffled.sort(key=lambda each: each[0].files[each[1]] not in examples)
        tiles = []
        for record in (split[index] for split, index in shuffled[:_SHEET_PICTURES]):
            scale = _TILE_SIDE / max(record.size)
            width, height = (max(round(side * scale), 16) for side in record.size)
            picture = Transform((width, height)).picture(open_rgb(record.path, record.levels, _TILE_SIDE))
            tiles.append([draw_boxes(picture, record.layout, self.dataset.classes)])
        return contact_sheet(tiles, columns=_SHEET_COLUMNS) if tiles else None


def check_dataset(dataset: Dataset, size: Size) -> Report:
    """Count what a dataset holds, and read every picture to its end.

    Args:
        dataset: As it was read.
        size: The training size, at which tiny boxes are counted.

    Returns:
        The report. Its dataset also has notes on rare classes and on copies of pictures in two splits.
    """
    files = [file for split in dataset.splits.values() for file in split.files]
    faults = each_picture("Checking pictures", check_whole, files)
    damaged = {file: str(fault) for file, fault in zip(files, faults, strict=True) if fault is not None}
    notes = Notes()
    if not damaged:
        kept = {file for split in without_copies(dataset).splits.values() for file in split.files}
        copies = np.flatnonzero([file not in kept for file in files])
        notes.add_each(
            "copies of pictures in an earlier split, which training and scoring leave out", files, copies
        )
    counts = {name: _count(split, size) for name, split in dataset.splits.items()}
    _note_rare_classes(next(iter(counts.values())).boxes_by_class, notes)
    return Report(replace(dataset, notes=[*dataset.notes, *notes.values()]), size, counts, damaged)


def _note_rare_classes(boxes: dict[str, int], notes: Notes) -> None:
    limit = min(_RARE_BOXES, _RARE_SHARE * max(boxes.values(), default=0))
    for name in sorted((name for name in boxes if boxes[name] < limit), key=boxes.__getitem__):
        notes.add(
            "classes with too few training boxes to learn, kept",
            f"{name!r} with {boxes[name]}, which --drop or --rename deals with",
        )


def count_tiny_boxes(split: Split, size: Size) -> int:
    pixels = (split.boxes[:, 2:] - split.boxes[:, :2]) * size
    return int((pixels.round(6) < TINY_PIXELS).any(1).sum())  # fractions put a box of 4 px a hair under


def _count(split: Split, size: Size) -> SplitCounts:
    by_class = np.bincount(split.labels, minlength=len(split.classes))
    return SplitCounts(
        pictures=len(split),
        boxes=len(split.boxes),
        classes=int((by_class > 0).sum()),
        most_boxes=int(np.diff(split.offsets).max()),
        tiny_boxes=count_tiny_boxes(split, size),
        boxes_by_class=dict(zip(split.classes, by_class.tolist(), strict=True)),
    )
