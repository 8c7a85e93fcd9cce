"""Labels in columns: what every reader returns, so that a million boxes are not a million objects."""

import re
import unicodedata
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from boxpaint.errors import BoxpaintError

UNKNOWN_SIZE = (0.0, 0.0)  # the boxes are in pixels of the picture, whatever its size
FRACTIONS = (1.0, 1.0)  # the boxes are in fractions of the picture

_NOT_TEXT = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


@dataclass(frozen=True)
class Labels:
    """P pictures and their N boxes, as the files state them."""

    pictures: list[str]  # [P] names, or paths once the pictures are found
    sources: list[str]  # [P] the file that names each picture
    splits: list[str]  # [P] "" where that file does not say
    sizes: NDArray[np.float64]  # [P, 2] width and height of the frame that the boxes are in
    owners: NDArray[np.intp]  # [N] index into pictures
    boxes: NDArray[np.float64]  # [N, 4] x0, y0, x1, y1
    labels: NDArray[np.intp]  # [N] index into classes
    classes: list[str]
    class_ids: dict[str, int] = field(default_factory=dict)

    def counts(self) -> NDArray[np.intp]:
        """Boxes in each picture."""
        return np.bincount(self.owners, minlength=len(self.pictures))

    def with_boxes(self, keep: NDArray[np.bool_]) -> "Labels":
        if keep.all():
            return self
        return replace(self, owners=self.owners[keep], boxes=self.boxes[keep], labels=self.labels[keep])

    def with_class_names(self, names: Sequence[str]) -> "Labels":
        """Each class under the name at its place in `names`. Classes that get one name are merged."""
        index = {name: at for at, name in enumerate(dict.fromkeys(names))}
        renumbered = np.array([index[name] for name in names], np.intp)[self.labels]
        return replace(self, labels=renumbered, classes=list(index))

    def with_pictures(self, keep: NDArray[np.bool_]) -> "Labels":
        if keep.all():
            return self
        kept = self.with_boxes(keep[self.owners])
        return replace(
            kept,
            pictures=list(compress(self.pictures, keep)),
            sources=list(compress(self.sources, keep)),
            splits=list(compress(self.splits, keep)),
            sizes=self.sizes[keep],
            owners=(np.cumsum(keep) - 1)[kept.owners],
        )


class LabelsBuilder:
    """Collects labels picture by picture."""

    def __init__(self) -> None:
        self._pictures: list[str] = []
        self._sources: list[str] = []
        self._splits: list[str] = []
        self._sizes, self._boxes = array("d"), array("d")
        self._owners, self._labels = array("q"), array("q")
        self._classes: dict[str, int] = {}
        self._written: dict[str, int] = {}  # the class of each spelling met so far

    def add_picture(
        self, name: str, source: Path, size: tuple[float, float] = UNKNOWN_SIZE, split: str = ""
    ) -> None:
        self._pictures.append(name)
        self._sources.append(str(source))
        self._splits.append(split)
        self._sizes.extend(size)

    def add_box(self, label: str, box: Sequence[float]) -> None:
        """Add x0, y0, x1, y1 to the latest picture."""
        self._owners.append(len(self._pictures) - 1)
        self._boxes.extend(box)
        if label not in self._written:
            name = class_name(label, self._sources[-1])
            self._written[label] = self._classes.setdefault(name, len(self._classes))
        self._labels.append(self._written[label])

    def build(self) -> Labels:
        return Labels(
            self._pictures,
            self._sources,
            self._splits,
            np.array(self._sizes).reshape(-1, 2),
            np.array(self._owners, np.intp),
            np.array(self._boxes).reshape(-1, 4),
            np.array(self._labels, np.intp),
            list(self._classes),
        )


def paired_name(file: Path, stated: str) -> str:
    """A label file's own name finds its picture. The name inside is often stale, and only breaks ties."""
    stem = stated.replace("\\", "/").rpartition("/")[2]
    return stated if file.stem in (stem, stem.rpartition(".")[0]) else file.name


def class_name(written: str, source: object) -> str:
    """The name without the differences that nobody can see: kinds of space, and how accents are composed."""
    name = unicodedata.normalize("NFC", " ".join(written.split()))
    if not name:
        raise BoxpaintError(f"{source}: a class has no name. Give it one.")
    if _NOT_TEXT.search(name):
        raise BoxpaintError(f"{source}: the class name {name!r} has a control character. Remove it.")
    return name


def with_numbers_as_ids(labels: Labels) -> Labels:
    """Where every class is called by a number, that number is its id."""
    ids = {name: int(name) for name in labels.classes if re.fullmatch(r"0|[1-9][0-9]{0,17}", name)}
    return replace(labels, class_ids=ids) if len(ids) == len(labels.classes) else labels


def merged_ids(parts: Sequence[dict[str, int]]) -> dict[str, int]:
    """Each class keeps the first id that it is given, unless another class has that one."""
    ids: dict[str, int] = {}
    taken: set[int] = set()
    spare = max((number for part in parts for number in part.values()), default=0)
    for name, number in chain(*(part.items() for part in parts)):
        if name not in ids:
            ids[name] = (spare := spare + 1) if number in taken else number
            taken.add(ids[name])
    return ids


def concatenate(parts: Sequence[Labels]) -> Labels:
    """One after another. Classes match by name."""
    if len(parts) == 1:
        return parts[0]
    index = {name: at for at, name in enumerate(dict.fromkeys(chain(*(part.classes for part in parts))))}
    starts = np.cumsum([0] + [len(part.pictures) for part in parts])
    return Labels(
        list(chain(*(part.pictures for part in parts))),
        list(chain(*(part.sources for part in parts))),
        list(chain(*(part.splits for part in parts))),
        np.concatenate([part.sizes for part in parts]),
        np.concatenate([part.owners + start for part, start in zip(parts, starts, strict=False)]),
        np.concatenate([part.boxes for part in parts]),
        np.concatenate([np.array([index[name] for name in p.classes], np.intp)[p.labels] for p in parts]),
        list(index),
        merged_ids([part.class_ids for part in parts]),
    )


def first_entries(pictures: Sequence[str]) -> NDArray[np.intp]:
    """For each entry, the index of the first entry that names the same picture."""
    first: dict[str, int] = {}
    return np.fromiter(map(first.setdefault, pictures, range(len(pictures))), np.intp, len(pictures))
