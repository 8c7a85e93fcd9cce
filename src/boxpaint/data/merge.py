"""One entry a picture, however many files and lists name it, each in one split."""

import os
from dataclasses import replace

import numpy as np

from boxpaint.data.versions import without_second_versions
from boxpaint.errors import BoxpaintError
from boxpaint.formats.labels import Labels, first_entries
from boxpaint.formats.notes import Notes
from boxpaint.formats.splits import SPLITS, split_of_folders
from boxpaint.formats.tree import Tree


def merge_pictures(labels: Labels, one_file_each: bool, notes: Notes) -> Labels:
    """Join the entries of each picture. Boxes must be in fractions, as entries may differ in frame."""
    first = first_entries(labels.pictures)
    is_first = first == np.arange(len(first))
    if is_first.all():
        return labels
    splits, sources, has_boxes = list(labels.splits), list(labels.sources), labels.counts() > 0
    for entry in np.flatnonzero(~is_first).tolist():
        kept = first[entry]
        stated = {splits[kept], splits[entry]} - {""}
        if len(stated) > 1:
            notes.add(
                "pictures in two splits, kept in the first of train, val and test", labels.pictures[kept]
            )
        splits[kept] = min(stated, key=SPLITS.index, default="")
        if one_file_each and has_boxes[entry]:
            if has_boxes[kept]:
                raise BoxpaintError(
                    f"{labels.pictures[kept]}: is labelled by both {sources[kept]} and {sources[entry]}. "
                    "Move the wrong one out of the dataset."
                )
            has_boxes[kept], sources[kept] = True, sources[entry]

    labels = without_second_versions(labels, first, notes)
    # Two entries may give the same box, as COCO's instances and keypoints do. One entry's twins are its own.
    owners = first[labels.owners]
    order = np.lexsort((labels.boxes.sum(1), labels.labels, owners))
    rows = np.column_stack([owners, labels.labels, labels.boxes])[order]
    repeated = np.zeros(len(order), bool)
    repeated[order[1:]] = (rows[1:] == rows[:-1]).all(1) & (np.diff(labels.owners[order]) != 0)
    notes.add_each("boxes that two files both give, kept once", labels.pictures, owners[repeated])
    merged = replace(labels, splits=splits, sources=sources, owners=owners)
    return merged.with_boxes(~repeated).with_pictures(is_first)


def with_every_split(labels: Labels, data: Tree, notes: Notes) -> tuple[Labels, str]:
    """Where no file states a picture's split, its label's folder does, then its own; else it is "train".

    A dataset's only split becomes "train". The second result is then "val" or "test" if it was called that.
    """
    splits = [
        split
        or data.split_of(source.rpartition(os.sep)[0])
        or data.pictures.split_of(path.rpartition(os.sep)[0])
        for split, source, path in zip(labels.splits, labels.sources, labels.pictures, strict=True)
    ]
    if len(set(splits)) == 1:
        stated = splits[0] or split_of_folders((data.root.name,))
        return replace(labels, splits=["train"] * len(splits)), "" if stated == "train" else stated
    unstated = np.flatnonzero([not split for split in splits])
    notes.add_each("pictures in no split, added to train", labels.pictures, unstated)
    return replace(labels, splits=[split or "train" for split in splits]), ""
