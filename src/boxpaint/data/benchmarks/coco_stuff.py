"""COCO-Stuff 2017: things and stuff together, 3 to 8 sizeable boxes a picture."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from boxpaint.errors import BoxpaintError
from boxpaint.formats import coco
from boxpaint.formats.labels import Labels, concatenate, first_entries
from boxpaint.formats.notes import Notes
from boxpaint.formats.parsing import read_lines
from boxpaint.formats.tree import Tree

FULL_SIZES = {"train": 118_287, "val": 5_000}
SMALLEST_SHARE = 0.02  # of the frame; a box must be larger
FEWEST_BOXES, MOST_BOXES = 3, 8


def read(tree: Tree, notes: Notes, challenge_only: bool = False) -> tuple[Labels, set[str]]:
    parts, full = [], set()
    for split, full_size in FULL_SIZES.items():
        names = f"instances_{split}2017.json", f"stuff_{split}2017.json"
        files = [file for name in names if (file := tree.named(name))]
        if not files or (tree.is_one_file and tree.path.name not in names):
            continue
        if len(files) < len(names):
            raise _lacks(tree, " beside ".join(sorted(names, key=lambda name: name == files[0].name)))
        labels = _joined([coco.read_file(file, split, notes, keep_crowds=False) for file in files])
        if len(labels.pictures) == full_size:
            full.add(split)
        if challenge_only and split == "train":
            labels = _in_challenge(labels, tree, notes)
        parts.append(_filtered(labels, notes))
    if not parts:
        raise _lacks(tree, "instances_*2017.json and stuff_*2017.json")
    return concatenate(parts), full


def _joined(things_and_stuff: list[Labels]) -> Labels:
    labels = concatenate(things_and_stuff)
    first = first_entries(labels.pictures)
    return replace(labels, owners=first[labels.owners]).with_pictures(first == np.arange(len(first)))


def _in_challenge(labels: Labels, tree: Tree, notes: Notes) -> Labels:
    """The pictures of the 2017 stuff challenge. A COCO picture's name is its id."""
    file = tree.named("train-ids.txt")
    if file is None:
        raise _lacks(tree, "deprecated-challenge2017/train-ids.txt")
    ids = {line.lstrip("0") for _, line in read_lines(file)}
    listed = np.array([Path(name).stem.lstrip("0") in ids for name in labels.pictures], bool)
    notes.add_each(
        "benchmark: pictures not in train-ids.txt, left out", labels.pictures, np.flatnonzero(~listed)
    )
    return labels.with_pictures(listed)


def _filtered(labels: Labels, notes: Notes) -> Labels:
    other = np.array([name == "other" for name in labels.classes], bool)[labels.labels]
    areas = (labels.boxes[:, 2:] - labels.boxes[:, :2]).prod(1)
    small = ~other & (areas <= SMALLEST_SHARE * labels.sizes.prod(1)[labels.owners])
    notes.add_each("benchmark: boxes of the class `other`, dropped", labels.pictures, labels.owners[other])
    notes.add_each(
        "benchmark: boxes of 2% of the frame or less, dropped", labels.pictures, labels.owners[small]
    )
    labels = labels.with_boxes(~other & ~small)
    fits = (labels.counts() >= FEWEST_BOXES) & (labels.counts() <= MOST_BOXES)
    notes.add_each(
        "benchmark: pictures without 3 to 8 boxes, left out", labels.pictures, np.flatnonzero(~fits)
    )
    return labels.with_pictures(fits)


def _lacks(tree: Tree, what: str) -> BoxpaintError:
    return BoxpaintError(
        f"{tree.root}: the benchmark needs {what}. `boxpaint download coco-stuff` gets all it needs."
    )
