"""A dataset of boxed pictures, read from whatever its owner has."""

import os
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from boxpaint import markup
from boxpaint.data.archives import unpacked
from boxpaint.data.benchmarks import benchmark_named
from boxpaint.data.classes import ClassChoice, Names, Renames, with_chosen_classes, with_used_classes
from boxpaint.data.frames import to_upright_fractions
from boxpaint.data.headers import measure
from boxpaint.data.locate import locate, with_unlabelled
from boxpaint.data.merge import merge_pictures, with_every_split
from boxpaint.data.split import Split
from boxpaint.errors import BoxpaintError
from boxpaint.formats.labels import Labels
from boxpaint.formats.notes import Note, Notes
from boxpaint.formats.readers import READERS, recognise
from boxpaint.formats.records import Levels
from boxpaint.formats.splits import SPLITS
from boxpaint.formats.tree import Tree
from boxpaint.formats.yolo import names_in_order
from boxpaint.layout import MAX_OBJECTS
from boxpaint.runtime.files import StrPath

__all__ = ["Dataset", "Split", "read_dataset"]


@dataclass(frozen=True)
class Dataset:
    """Pictures with boxes, in splits, and the account of what reading them repaired."""

    path: Path
    format: str  # or the benchmark's name
    classes: list[str]  # those that have boxes: by id where the source has ids, else by name
    class_ids: dict[str, int]  # the source's own; empty where it has none
    splits: dict[str, Split]  # of "train", "val" and "test", those that have pictures
    notes: list[Note]  # what was repaired, assumed or left out
    comparisons: dict[str, str]  # for a benchmark, each split's size against the published one
    # A dataset's only split is always "train". This is "val" or "test" if its files call it that.
    stated_split: str = ""
    # The classes as a YOLO export of the source numbers them, those without boxes included.
    yolo_names: list[str] = field(default_factory=list)

    def summary(self) -> str:
        """Returns: a line with the format and the size of each split, then a line for each remark."""
        sizes = (f"{name} {len(s):,} pictures, {len(s.boxes):,} boxes" for name, s in self.splits.items())
        heading = f"{self.path}: {self.format}, {len(self.classes):,} classes; {'; '.join(sizes)}"
        return "\n  ".join([heading, *self.remarks()])

    def _repr_html_(self) -> str:
        return markup.text("pre", self.summary())

    def remarks(self) -> list[str]:
        """Returns: a line for each kind of repair, and for each split of a benchmark."""
        return [*map(str, self.notes), *(f"{name}: {text}" for name, text in self.comparisons.items())]


def read_dataset(
    path: StrPath,
    images: StrPath | None = None,
    benchmark: str | None = None,
    *,
    keep: Names | None = None,
    drop: Names | None = None,
    rename: Renames | None = None,
) -> Dataset:
    """Read labelled pictures. The format and the splits are recognised.

    Args:
        path: A dataset's folder, its zip file or its annotation file.
        images: The folder or zip file of the pictures, if they lie apart from their labels.
        benchmark: The name of a benchmark whose rules decide which pictures and boxes count.
        keep: Use only the boxes of these classes.
        drop: Leave out the boxes of these classes.
        rename: New names by old name. Classes that get one name are merged.

    Returns:
        The dataset, with boxes in fractions of the upright pictures.
    """
    if not _absolute(path).exists():
        raise BoxpaintError(f"{path}: does not exist. Give a dataset's folder, zip file or annotation file.")
    with ExitStack() as archives:
        folder = None if images is None else archives.enter_context(unpacked(_absolute(images)))
        if folder is not None and not folder.is_dir():
            raise BoxpaintError(f"{images}: is not a folder. --images takes the folder of the pictures.")
        data = Tree(archives.enter_context(unpacked(_absolute(path))), folder)
        return _read(Path(path), data, benchmark, ClassChoice(keep, drop, rename))


def _read(path: Path, data: Tree, benchmark: str | None, choice: ClassChoice) -> Dataset:
    notes = Notes()
    if benchmark is not None:
        rules = benchmark_named(benchmark)
        name, by_stem = f"benchmark {benchmark}", False
        labels, full_splits = rules.read(data, notes)
    else:
        name, files = recognise(data, notes)
        by_stem = READERS[name].has_file_a_picture
        labels = READERS[name].read(files, data, notes)
    if not labels.pictures:
        raise BoxpaintError(f"{path}: as {name}, it has no pictures. Check that the files are whole.")

    labels = locate(labels, data, by_stem, notes)
    if benchmark is None and not data.is_one_file:
        labels = with_unlabelled(labels, data.pictures, by_stem, notes)
    for generated in dict.fromkeys([*data.generated, *data.pictures.generated]):
        notes.add("folders that Boxpaint generated, left out", generated)
    labels, headers, levels = measure(labels, notes)
    labels = to_upright_fractions(labels, headers, notes)
    if not labels.pictures:
        raise BoxpaintError(
            "\n  ".join([f"{path}: none of its pictures can be used.", *map(str, notes.values())])
        )
    labels, stated_split = merge_pictures(labels, by_stem, notes), ""
    if benchmark is None:
        labels, stated_split = with_every_split(labels, data, notes)
    labels = with_chosen_classes(labels, choice, notes)
    yolo_names = names_in_order(labels.class_ids, keep_numbers=name == "YOLO")
    labels = with_used_classes(labels, notes, note_unused=not any(choice))

    splits, comparisons = _splits(labels, levels, notes), {}
    if benchmark is not None:
        splits = {key: replace(split, objects_shown=rules.objects_shown) for key, split in splits.items()}
        comparisons = {
            key: rules.published[key].compare(len(splits[key]), key in full_splits) for key in splits
        }
    return Dataset(
        path=path,
        format=name,
        classes=labels.classes,
        class_ids=labels.class_ids,
        splits=splits,
        notes=[*notes.values()],
        comparisons=comparisons,
        stated_split=stated_split,
        yolo_names=yolo_names if labels.class_ids else labels.classes,
    )


def _absolute(path: StrPath) -> Path:
    """Without `..`, but with links kept: the names that the user sees tell splits and folders."""
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100


def _splits(labels: Labels, levels: Levels | None, notes: Notes) -> dict[str, Split]:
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
    whole = Split(
        labels.pictures,
        sizes,
        offsets,
        labels.boxes[order],
        labels.labels[order],
        labels.classes,
        levels=levels,
    )
    names = np.array(labels.splits)
    return {name: whole.where(names == name) for name in SPLITS if name in labels.splits}
