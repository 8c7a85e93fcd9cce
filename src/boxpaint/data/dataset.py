"""A dataset of boxed pictures, read from whatever its owner has."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from boxpaint import terminal
from boxpaint.data.frames import to_upright_fractions
from boxpaint.data.locate import locate, picture_tree
from boxpaint.data.merge import merge_pictures, with_every_split
from boxpaint.data.split import Split
from boxpaint.errors import BoxpaintError
from boxpaint.files import StrPath
from boxpaint.formats.labels import Labels
from boxpaint.formats.notes import Note, Notes
from boxpaint.formats.readers import READERS, recognise
from boxpaint.formats.splits import SPLITS
from boxpaint.formats.tree import Tree
from boxpaint.layout import MAX_OBJECTS
from boxpaint.seeds import derive_seed

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.1, 5_000


@dataclass(frozen=True)
class Dataset:
    path: Path
    format: str
    classes: list[str]  # those that have boxes: by id where the source has ids, else by name
    class_ids: dict[str, int]  # the source's own; empty where it has none
    splits: dict[str, Split]  # of "train", "val" and "test", those that have pictures
    notes: list[Note]  # what was repaired, assumed or left out

    def summary(self) -> str:
        sizes = ", ".join(
            f"{name} {len(split):,} pictures ({len(split.boxes):,} boxes)"
            for name, split in self.splits.items()
        )
        heading = f"{self.path}: {self.format}, {len(self.classes):,} classes; {sizes}"
        return "\n".join([heading, *(f"  {note}" for note in self.notes)])


def read_dataset(path: StrPath, images: StrPath | None = None, benchmark: str | None = None) -> Dataset:
    """Read a dataset's folder or its annotation file. `images` is where the pictures are, if elsewhere."""
    data = Tree(_absolute(path))
    if not data.path.exists():
        raise BoxpaintError(f"{path}: does not exist. Give a dataset's folder or its annotation file.")
    notes = Notes()
    name, files = recognise(data)
    reader = READERS[name]
    labels = reader.read(files, data, notes)
    if not labels.pictures:
        raise BoxpaintError(f"{path}: its labels name no pictures. Export the dataset again, with its boxes.")

    pictures = picture_tree(data, None if images is None else _absolute(images))
    labels = locate(labels, data, pictures, reader.has_file_a_picture, notes)
    labels = to_upright_fractions(labels, notes)
    labels = merge_pictures(labels, reader.has_file_a_picture, notes)
    labels = with_every_split(labels, data, pictures, notes)
    labels = _with_used_classes(labels, notes)
    splits = _splits(labels, notes)
    return Dataset(Path(path), name, labels.classes, labels.class_ids, splits, list(notes.values()))


def with_validation(dataset: Dataset, seed: int) -> Dataset:
    """The dataset with a tenth of "train" held out as "val", unless it has one or is too small to spare any."""
    if "train" not in dataset.splits:
        raise BoxpaintError(
            f"{dataset.path}: has no training split, only {' and '.join(dataset.splits)}. Name one of them train."
        )
    train = dataset.splits["train"]
    count = min(int(len(train) * _HELD_OUT_SHARE), _MOST_HELD_OUT)
    if "val" in dataset.splits or not count:
        return dataset
    order = np.random.default_rng(derive_seed(seed, "validation")).permutation(len(train))
    # One picture of every class stays, or the model would have a class that it never saw.
    owners = np.repeat(np.arange(len(train)), np.diff(train.offsets))
    needed = owners[np.unique(train.labels, return_index=True)[1]]
    held = np.zeros(len(train), bool)
    held[order[~np.isin(order, needed)][:count]] = True
    if not held.any():
        return dataset
    terminal.say(f"There is no validation split: holding out {held.sum():,} of {len(train):,} pictures.")
    splits = dataset.splits | {"train": train.where(~held), "val": train.where(held)}
    return replace(dataset, splits={name: splits[name] for name in SPLITS if name in splits})


def _absolute(path: StrPath) -> Path:
    """Without `..`, but with links kept: the names that the user sees tell splits and folders."""
    return Path(os.path.abspath(Path(path).expanduser()))


def _with_used_classes(labels: Labels, notes: Notes) -> Labels:
    used = [labels.classes[index] for index in np.flatnonzero(np.bincount(labels.labels))]
    for name in sorted({*labels.classes, *labels.class_ids}.difference(used)):
        notes.add("classes without boxes, left out", repr(name))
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
