"""A dataset of boxed pictures, read from whatever its owner has."""

import os
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from boxpaint.data.benchmarks import benchmark_named
from boxpaint.data.frames import to_upright_fractions
from boxpaint.data.locate import locate, picture_tree, with_unlabelled
from boxpaint.data.merge import merge_pictures, with_every_split
from boxpaint.data.split import Split
from boxpaint.errors import BoxpaintError
from boxpaint.formats.labels import Labels
from boxpaint.formats.notes import Note, Notes
from boxpaint.formats.readers import READERS, recognise
from boxpaint.formats.splits import SPLITS
from boxpaint.formats.tree import Tree
from boxpaint.layout import MAX_OBJECTS
from boxpaint.runtime.files import StrPath

__all__ = ["Dataset", "Split", "read_dataset"]


@dataclass(frozen=True)
class Dataset:
    path: Path
    format: str  # or the benchmark's name
    classes: list[str]  # those that have boxes: by id where the source has ids, else by name
    class_ids: dict[str, int]  # the source's own; empty where it has none
    splits: dict[str, Split]  # of "train", "val" and "test", those that have pictures
    notes: list[Note]  # what was repaired, assumed or left out
    comparisons: dict[str, str]  # for a benchmark, each split's size against the published one

    def summary(self) -> str:
        sizes = (f"{name} {len(s):,} pictures, {len(s.boxes):,} boxes" for name, s in self.splits.items())
        heading = f"{self.path}: {self.format}, {len(self.classes):,} classes; {'; '.join(sizes)}"
        return "\n  ".join([heading, *self.remarks()])

    def remarks(self) -> list[str]:
        return [*map(str, self.notes), *(f"{name}: {text}" for name, text in self.comparisons.items())]


def read_dataset(path: StrPath, images: StrPath | None = None, benchmark: str | None = None) -> Dataset:
    """Read a dataset's folder or its annotation file. `images` is where the pictures are, if elsewhere."""
    data, notes = Tree(_absolute(path)), Notes()
    if not data.path.exists():
        raise BoxpaintError(f"{path}: does not exist. Give a dataset's folder or its annotation file.")
    if benchmark is not None:
        rules = benchmark_named(benchmark)
        name, by_stem = f"benchmark {benchmark}", False
        labels, full_splits = rules.read(data, notes)
    else:
        name, files = recognise(data)
        by_stem = READERS[name].has_file_a_picture
        labels = READERS[name].read(files, data, notes)
    if not labels.pictures:
        raise BoxpaintError(f"{path}: as {name}, it has no pictures. Check that the files are whole.")

    pictures = picture_tree(data, None if images is None else _absolute(images))
    labels = locate(labels, data, pictures, by_stem, notes)
    if benchmark is None and not data.is_one_file:
        labels = with_unlabelled(labels, pictures, by_stem, notes)
    labels = to_upright_fractions(labels, notes)
    if not labels.pictures:
        raise BoxpaintError(
            "\n  ".join([f"{path}: none of its pictures can be used.", *map(str, notes.values())])
        )
    labels = merge_pictures(labels, by_stem, notes)
    if benchmark is None:
        labels = with_every_split(labels, data, pictures, notes)
    labels = _with_used_classes(labels, notes)

    splits, comparisons = _splits(labels, notes), {}
    if benchmark is not None:
        splits = {key: replace(split, objects_shown=rules.objects_shown) for key, split in splits.items()}
        comparisons = {
            key: rules.published[key].compare(len(splits[key]), key in full_splits) for key in splits
        }
    return Dataset(Path(path), name, labels.classes, labels.class_ids, splits, [*notes.values()], comparisons)


def _absolute(path: StrPath) -> Path:
    """Without `..`, but with links kept: the names that the user sees tell splits and folders."""
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100


def _with_used_classes(labels: Labels, notes: Notes) -> Labels:
    used = [labels.classes[index] for index in np.flatnonzero(np.bincount(labels.labels))]
    for name in sorted({*labels.classes, *labels.class_ids}.difference(used)):
        notes.add("classes without boxes, left out", repr(name))
    first_spelling: dict[str, str] = {}
    for name in used:
        if (first := first_spelling.setdefault(unicodedata.normalize("NFKC", name).casefold(), name)) != name:
            notes.add("classes whose names differ only in case or width, kept apart", f"{first!r}, {name!r}")
    ids = labels.class_ids if all(name in labels.class_ids for name in used) else {}
    classes = sorted(used, key=lambda name: (ids.get(name, 0), name))
    index = {name: at for at, name in enumerate(classes)}
    renumbered = np.array([index.get(name, -1) for name in labels.classes], np.intp)[labels.labels]
    return replace(labels, labels=renumbered, classes=classes, class_ids={n: ids[n] for n in classes if ids})


def _splits(labels: Labels, notes: Notes) -> dict[str, Split]:
    counts = labels.counts()
    if counts.max() > MAX_OBJECTS:
        raise BoxpaintError(
            f"{labels.pictures[counts.argmax()]}: has {counts.max():,} boxes, and the limit is "
            f"{MAX_OBJECTS:,} a picture. Cut it into tiles."
        )
    notes.add_each(
        "pictures without boxes, kept as backgrounds", labels.pictures, np.flatnonzero(counts == 0)
    )
    order = np.argsort(labels.owners, kind="stable")
    offsets = np.concatenate([[0], np.cumsum(counts)])
    sizes = labels.sizes.astype(np.intp)
    whole = Split(labels.pictures, sizes, offsets, labels.boxes[order], labels.labels[order], labels.classes)
    names = np.array(labels.splits)
    return {name: whole.where(names == name) for name in SPLITS if name in labels.splits}
