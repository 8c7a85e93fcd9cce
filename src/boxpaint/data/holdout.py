"""Keeping validation pictures apart from training ones: the held-out tenth, and copies across splits.

A picture is known by a digest of its file, which no name, order or label format changes. Runs and models
record the digests that they held out.
"""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from boxpaint.data.dataset import Dataset
from boxpaint.data.images import reading
from boxpaint.data.pixels import file_digests
from boxpaint.data.split import Split
from boxpaint.errors import BoxpaintError
from boxpaint.formats.splits import SPLITS
from boxpaint.layout import Layout
from boxpaint.runtime.seeds import derive_seed
from boxpaint.runtime.terminal import say

_ONE_IN, _FEWEST, _MOST = 10, 2, 5_000
_DIGEST_BYTES = 8
_SAME_BOX = 0.01  # label formats round a box differently


class Trained(Protocol):
    """What a model says of its validation pictures."""

    @property
    def held_out(self) -> Sequence[str] | None: ...  # None in format version 1
    @property
    def examples(self) -> Sequence[Layout]: ...


def with_validation(dataset: Dataset, held_out: Collection[str] | None = None) -> Dataset:
    """The dataset as training sees it: with a "train" split, and no picture in two splits.

    Args:
        dataset: if it has one split only, that is the training split, whatever its name.
        held_out: the digests of the pictures to move to "val". Default: `choose_held_out(dataset)`.
    """
    splits = _training_splits(dataset)
    held_out = choose_held_out(dataset) if held_out is None else held_out
    if held_out and "val" not in _without_copies(dataset, splits):
        train = splits["train"]
        if (held := np.isin(picture_digests(train), list(held_out))).any():
            say(f"There is no validation split: holding out {held.sum():,} of {len(train):,} pictures.")
            splits |= {"train": train.where(~held), "val": train.where(held)}
    return without_copies(replace(dataset, splits=splits))


def without_copies(dataset: Dataset) -> Dataset:
    """Leave a picture that is in several splits only in the first of train, val and test."""
    splits = _without_copies(dataset, dataset.splits)
    for name, split in dataset.splits.items():
        if copies := sorted(set(split.files).difference(splits[name].files if name in splits else ())):
            say(f"Left out of {name}: {len(copies):,} pictures also in another split, such as {copies[0]}.")
    return replace(dataset, splits=splits)


def choose_held_out(dataset: Dataset) -> list[str]:
    """The pictures whose digests lie in the lowest tenth of their range, unless there is a "val" split."""
    splits = _training_splits(dataset)
    train = splits["train"]
    if len(train) < _ONE_IN or "val" in _without_copies(dataset, splits):
        return []
    digests, ranks = np.unique(picture_digests(train), return_inverse=True)
    count = digests.searchsorted(f"{256**_DIGEST_BYTES // _ONE_IN:0{2 * _DIGEST_BYTES}x}")
    # One picture of every class stays, or the model would have a class that it never saw.
    needed = np.full(len(train.classes), -1)
    np.maximum.at(needed, train.labels, np.repeat(ranks, np.diff(train.offsets)))
    free = np.setdiff1d(np.arange(len(digests)), needed)
    count = np.clip((free < count).sum(), min(_FEWEST, len(digests) // _ONE_IN), _MOST)
    return list(digests[free[:count]].tolist())


def held_out_by_position(dataset: Dataset) -> list[str]:
    """What format version 1 held out, by a fixed shuffle of the pictures in the order that they were read."""
    splits = _training_splits(dataset)
    if "val" in splits:
        return []
    train = splits["train"]
    order = np.random.default_rng(derive_seed(0, "validation")).permutation(len(train))
    owners = np.repeat(np.arange(len(train)), np.diff(train.offsets))
    needed = owners[np.unique(train.labels, return_index=True)[1]]
    held = order[~np.isin(order, needed)][: min(len(train) // _ONE_IN, _MOST)]
    return sorted(picture_digests(train)[held].tolist())


def held_out_by(model: Trained, dataset: Dataset) -> list[str] | None:
    """Those of the dataset's training pictures that the model held out, or None if there are none."""
    splits = _training_splits(dataset)
    if model.held_out is not None:
        present = picture_digests(splits["train"]).tolist() if model.held_out else []
        return sorted(set(model.held_out).intersection(present)) or None
    if "val" in splits:
        return None
    # A version 1 model lists no digests, but its examples are layouts of its validation pictures. Where the
    # pictures have since moved, those few are all that is known to have been held out.
    train, by_position = splits["train"], held_out_by_position(dataset)
    digests = picture_digests(train)
    shown = [
        set(digests[_pictures_with(layout, train)].tolist()) for layout in model.examples if layout.objects
    ]
    if 2 * sum(map(bool, shown)) <= len(shown):  # another dataset, in which a layout may recur by chance
        return None
    if all(each.intersection(by_position) for each in shown):
        return by_position
    return sorted({digest for each in shown if len(each) == 1 for digest in each}) or None


def _training_splits(dataset: Dataset) -> dict[str, Split]:
    if len(dataset.splits) == 1:
        return {"train": next(iter(dataset.splits.values()))}
    if "train" not in dataset.splits:
        raise BoxpaintError(
            f"{dataset.path}: has no training split, only {' and '.join(dataset.splits)}. Add one."
        )
    return dict(dataset.splits)


def picture_digests(split: Split) -> NDArray[np.str_]:
    return np.array([digest[:_DIGEST_BYTES].hex() for digest in file_digests(split.files)], np.str_)


def _without_copies(dataset: Dataset, splits: dict[str, Split]) -> dict[str, Split]:
    splits = {name: splits[name] for name in SPLITS if name in splits}
    if len(splits) == 1 or dataset.comparisons:  # a benchmark's splits stay as they were published
        return splits
    # Only files of the same length can be copies, so few are read.
    lengths = {name: np.array([_length(file) for file in split.files]) for name, split in splits.items()}
    seen: set[str] = set()
    kept = {}
    for name, split in splits.items():
        others = np.concatenate([each for other, each in lengths.items() if other != name])
        is_copy = np.isin(lengths[name], others)
        digests = picture_digests(split.where(is_copy)).tolist() if is_copy.any() else []
        is_copy[is_copy] = [digest in seen for digest in digests]
        seen.update(digests)
        if not is_copy.all():
            kept[name] = split.where(~is_copy) if is_copy.any() else split
    return kept


def _length(file: str) -> int:
    with reading(file):
        return os.stat(file).st_size  # noqa: PTH116


def _pictures_with(layout: Layout, split: Split) -> NDArray[np.bool_]:
    """[P] whether a picture has just these boxes, in any order."""
    found = np.diff(split.offsets) == len(layout.objects)
    for each in layout.objects:
        near = np.flatnonzero(np.abs(split.boxes - each.box).max(1) < _SAME_BOX)
        found &= np.isin(np.arange(len(split)), split.offsets.searchsorted(near, "right") - 1)
    return found
