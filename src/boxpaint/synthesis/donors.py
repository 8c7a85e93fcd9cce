"""The real objects that synthetic pictures are built on: whole ones, with little in front of them."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from boxpaint.data.images import open_rgb
from boxpaint.data.split import Split
from boxpaint.data.transforms import ON_FRAME, Boxes, areas, intersections
from boxpaint.runtime.terminal import progress
from boxpaint.size import Size
from boxpaint.synthesis.surroundings import Ring, Surroundings

FEWEST_EXAMPLES = 3

_MOST_OF_A_CLASS, _MOST_IN_ALL, _MOST_PIXELS_IN_ALL = 100, 2000, 50_000_000
_MOST_PICTURES = 2000  # searched for each class
_INSIDE = 0.85  # a box with this share inside another is a part of it, such as a wheel of a car
_CLEAN, _USABLE = 0.2, 0.5  # the share of a box in its neighbours', or of a neighbour's in it
_PLENTY = 4  # a class with fewer clean objects makes do with usable ones
_FROM_FRAME = 3  # pixels, at the least; labelling tools stop a little short of the frame
_CONTEXT = 0.05  # of the picture's longer side, kept round the box


@dataclass(frozen=True, eq=False)
class Donor:
    picture: int
    size: Size  # of its picture
    white: NDArray[np.float64]  # as `white_of` its picture
    boxes: Boxes  # [1 + parts, 4] in fractions of its picture: its own, then those that go along with it
    labels: NDArray[np.intp]
    window: tuple[int, int, int, int]  # the pixels that `crop` shows
    crop: Image.Image

    @property
    def crop_boxes(self) -> Boxes:
        return np.asarray(self.boxes * (self.size * 2) - self.window[:2] * 2, float)

    @cached_property
    def ring(self) -> Ring:
        return np.asarray(Surroundings(self.crop).rings(self.crop_boxes[:1])[0])


def choose_rows(split: Split) -> dict[int, list[NDArray[np.intp]]]:
    """For each class with enough examples, the rows of some objects, each followed by those of its parts."""
    random, counts = np.random.default_rng(0), np.bincount(split.labels, minlength=len(split.classes))
    most = int(np.clip(_MOST_IN_ALL // len(counts), 10, _MOST_OF_A_CLASS))
    owners, ranks = np.repeat(np.arange(len(split)), np.diff(split.offsets)), random.permutation(len(split))
    chosen = {}
    for label in np.flatnonzero(counts >= FEWEST_EXAMPLES).tolist():
        # All classes go through the pictures in one order, so that few need decoding.
        rows = random.permutation(np.flatnonzero(split.labels == label))
        rows = rows[ranks[owners[rows]].argsort(kind="stable")][:_MOST_PICTURES]
        found = sorted(
            (_with_parts(split, row, owners[row]) for row in rows), key=lambda each: max(each[0], _CLEAN)
        )
        kept: list[NDArray[np.intp]] = []
        pixels = 0.0
        for overlap, own in found[:most]:
            is_full = len(kept) >= FEWEST_EXAMPLES and pixels > _MOST_PIXELS_IN_ALL
            if is_full or overlap > (_CLEAN if len(kept) >= _PLENTY else _USABLE):
                break
            kept.append(own)
            pixels += len(counts) * math.prod(_window_sides(split, own[0], owners[own[0]]))
        if len(kept) >= FEWEST_EXAMPLES:
            chosen[label] = kept
    return chosen


def collect(split: Split, rows: dict[int, list[NDArray[np.intp]]]) -> dict[int, list[Donor]]:
    by_picture, donors = defaultdict(list), defaultdict(list)
    for own in (each for of_class in rows.values() for each in of_class):
        by_picture[int(split.offsets.searchsorted(own[0], "right")) - 1].append(own)
    with progress("Collecting objects", len(by_picture)) as bar:
        for index, owns in by_picture.items():
            picture = open_rgb(split.files[index], split.levels)
            size, white = Size(*picture.size), white_of(picture)
            for own in owns:
                boxes, labels = split.boxes[own], split.labels[own]
                centre = (boxes[0, :2] + boxes[0, 2:]) / 2 * size
                reach = _window_sides(split, own[0], index) / 2
                window = tuple(
                    np.hstack([centre - reach, centre + reach]).clip(0, size * 2).astype(int).tolist()
                )
                donors[int(labels[0])].append(
                    Donor(index, size, white, boxes, labels, window, picture.crop(window))
                )
            bar.advance()
    return dict(donors)


def white_of(picture: Image.Image) -> NDArray[np.float64]:
    """[3] the bright colour of a picture, which follows its light or its stain."""
    small = np.asarray(picture.resize((48, 48), Image.Resampling.NEAREST))
    return np.asarray(np.quantile(small, 0.9, (0, 1)) + 1)


def _window_sides(split: Split, row: int, owner: int) -> NDArray[np.float64]:
    size = split.sizes[owner]
    return np.asarray(
        (split.boxes[row, 2:] - split.boxes[row, :2]) * size + 2 * max(_CONTEXT * max(size), 12)
    )


def _with_parts(split: Split, row: int, owner: int) -> tuple[float, NDArray[np.intp]]:
    """How far a box overlaps its neighbours, and its row with those of its parts."""
    box = split.boxes[row]
    others = np.arange(*split.offsets[owner : owner + 2])
    others = others[others != row]
    shared = intersections(box[None], split.boxes[others])[0]
    of_theirs = shared / areas(split.boxes[others])
    is_part = of_theirs >= _INSIDE
    overlap = max((shared[~is_part] / areas(box)).sum(), of_theirs[~is_part].max(initial=0))
    is_cut_off = (
        np.abs(box - (0, 0, 1, 1)) < np.maximum(ON_FRAME, _FROM_FRAME / np.tile(split.sizes[owner], 2))
    ).any()
    return math.inf if is_cut_off else overlap, np.hstack([row, others[is_part]])
