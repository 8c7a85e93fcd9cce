"""Training patches: cut from memory-mapped pictures, mostly round objects, with their twins' looks."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from boxpaint.data.batches import Batch, Batches, as_images
from boxpaint.data.pixels import load_pictures
from boxpaint.data.split import Split
from boxpaint.data.transforms import Transform
from boxpaint.models.patch.layers import BOX_PADDING
from boxpaint.models.patch.plates import PLATES
from boxpaint.models.patch.scenery import Scenery, grid_points
from boxpaint.models.patch.sketches import GROWTH, LOOK_WIDTH, SIDE
from boxpaint.models.patch.twins import ClassFit, Thumbnails
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.runtime.devices import upload
from boxpaint.runtime.seeds import derive_seed
from boxpaint.size import Size

_ROUND = 8  # of so many patches, one lies anywhere, one beside an object, and the rest on objects
_FROM_LAYOUT = 0.35  # the share of patches with no known pixels
_ZOOMED_OUT, _MOST_ZOOM = 0.6, 4  # this share of large objects is shrunk to about the size of a patch
_EXTRA_HOLE = 0.3  # the share of patches on objects that have a hole to fill as well
_RARE = 30  # classes are drawn evenly, except that those with fewer boxes than this are drawn less
_NEAR = 0.5  # embedded objects this close to a patch, in their own size, shape its background
_FITTED_OBJECTS = 400  # of each class


class Twins(NamedTuple):
    """What a batch of patches carries beside its pixels and layouts."""

    window: Tensor  # these three are as in `View`
    zoom: Tensor
    from_layout: Tensor
    hole: Tensor  # [B, 4] a box with no object, in fractions of the patch, to learn erasing from
    style: Tensor  # [B, S] as `Plates.style` gives
    looks: Tensor  # [B, O, LOOK_WIDTH]
    has_embedded: bool = True  # False spares the step from drawing the surroundings of embedded objects


class _Patch(NamedTuple):
    pixels: NDArray[np.uint8]
    boxes: NDArray[np.float64]
    labels: NDArray[np.intp]
    looks: NDArray[np.float32]
    columns: tuple[ArrayLike, ...]  # the first five fields of `Twins`


def working_sizes(split: Split, size: Size, patch: int) -> NDArray[np.intp]:
    """[P, 2]: each picture shrunk to the model's longer side, in its own shape, but never below a patch."""
    scales = np.maximum(np.minimum(max(size) / split.sizes.max(1), 1), patch / split.sizes.min(1))
    return (split.sizes * scales[:, None]).round().astype(np.intp)


class Patches(Batches):
    def __init__(
        self,
        split: Split,
        size: Size,
        patch: int,
        batch_size: int,
        mirror: bool,
        seed: int,
        device: torch.device,
    ) -> None:
        super().__init__(split, batch_size, seed, device)
        self._size, self._patch, self._mirror = size, patch, mirror
        self._sizes = working_sizes(split, size, patch)
        self._pictures, self.key = load_pictures(split, [Size(*each) for each in self._sizes.tolist()])
        self._owners = np.repeat(np.arange(len(split)), np.diff(split.offsets))
        self.pixel_boxes = split.boxes * np.tile(self._sizes[self._owners], 2)
        chances = 1 / np.maximum(np.bincount(split.labels), _RARE)[split.labels]
        self._cumulative = np.cumsum(chances) / chances.sum()
        self._describe = lru_cache(2**16)(lambda index: self.scenery.describe(index))
        self._look = lru_cache(2**16)(self._find_look)
        self.class_fit = lru_cache(None)(self._fit_class)

    @cached_property
    def scenery(self) -> Scenery:
        return Scenery(self.split, self._pictures, self._size)

    def read(self, positions: range) -> Batch:
        patches = [self._cut(position) for position in positions]
        layouts = LayoutBatch.pad([each.boxes for each in patches], [each.labels for each in patches])
        looks = layouts.unpack(torch.from_numpy(np.concatenate([each.looks for each in patches])))
        columns = zip(*(each.columns for each in patches), strict=True)
        twins = [*(torch.from_numpy(np.array(each, np.float32)) for each in columns), looks]
        has_embedded = any(self.class_fit(at).is_embedded for each in patches for at in each.labels.tolist())
        return Batch(
            as_images([each.pixels for each in patches], self.device),
            layouts.to(self.device),
            Twins._make([*(upload(each, self.device) for each in twins), has_embedded]),
        )

    def _cut(self, position: int) -> _Patch:
        random = np.random.default_rng(derive_seed(self.seed, "patch", position))
        index, centre, zoom = self._place(position % _ROUND, random)
        side, size = zoom * self._patch, self._sizes[index]
        x, y = start = (centre - side / 2).clip(0, size - side).astype(int)
        mirror = self._mirror and random.random() < 0.5
        resized = Transform(None if zoom == 1 else (self._patch,) * 2, mirror=mirror)
        window = np.concatenate([start / size, (start + side) / size])

        rows = self.split.shown(index, int(random.integers(2**32)))
        boxes = Transform(crop=tuple(window), mirror=mirror).uncut_boxes(self.split.boxes[rows])
        is_embedded = np.array(
            [self.class_fit(label).is_embedded for label in self.split.labels[rows].tolist()]
        )
        reach = _NEAR * is_embedded[:, None] * (boxes[:, 2:] - boxes[:, :2]) + BOX_PADDING / side
        near = ((boxes[:, 2:] + reach > 0) & (boxes[:, :2] - reach < 1)).all(1)
        rows, labels = rows[near], self.split.labels[rows[near]]
        looks = [
            self.class_fit(label).jittered(self._look(row, mirror), random)
            for row, label in zip(rows.tolist(), labels.tolist(), strict=True)
        ]

        hole = np.zeros(4)
        if position % _ROUND >= _ROUND - 2 or random.random() < _EXTRA_HOLE:
            like = self.pixel_boxes[self._any_object(random)]
            extent = np.minimum((like[2:] - like[:2] + 2 * BOX_PADDING) / side, 0.8)
            corner = random.random(2) * (1 - extent)
            hole = np.concatenate([corner, corner + extent])
        plate, tint, *_ = self._describe(index)
        style = np.concatenate([np.arange(PLATES) == plate, tint])
        return _Patch(
            resized.pixels(self._pictures[index][y : y + side, x : x + side]),
            boxes[near],
            labels,
            np.array(looks, np.float32).reshape(-1, LOOK_WIDTH),
            (window[[2, 1, 0, 3]] if mirror else window, zoom, random.random() < _FROM_LAYOUT, hole, style),
        )

    def _place(self, turn: int, random: np.random.Generator) -> tuple[int, NDArray[np.float64], int]:
        """A picture, the centre of a patch in it, and how many of its pixels each of the patch's spans."""
        if turn == _ROUND - 1:
            index = int(random.integers(len(self.split)))
            return index, random.random(2) * self._sizes[index], 1
        row = self._any_object(random)
        index, box = int(self._owners[row]), self.pixel_boxes[row]
        centre, sides, zoom = (box[:2] + box[2:]) / 2, box[2:] - box[:2], 1
        if turn == _ROUND - 2:
            direction = random.choice([-1, 1], 2) * random.permutation([1, random.random()])
            return index, centre + direction * (sides + self._patch) / 2, 1
        if random.random() < _ZOOMED_OUT:
            fitting = 2 ** round(math.log2(max(sides.max() / self._patch, 1)))
            zoom = min(fitting, _MOST_ZOOM, int(self._sizes[index].min()) // self._patch)
        return index, centre + random.uniform(-1, 1, 2) * (np.abs(sides - zoom * self._patch) / 2 + 4), zoom

    def _any_object(self, random: np.random.Generator) -> int:
        return min(int(np.searchsorted(self._cumulative, random.random())), len(self._cumulative) - 1)

    def _thumbnails(self, rows: Sequence[int], mirrors: Sequence[bool]) -> Thumbnails:
        columns = []
        for row, mirror in zip(rows, mirrors, strict=True):
            index, box = int(self._owners[row]), self.split.boxes[row]
            box = box + GROWTH * np.tile(box[2:] - box[:2], 2) * (-1, -1, 1, 1)
            background = self._describe(index)
            real, plate = (
                torch.from_numpy(grid_points(each, box[[2, 1, 0, 3]] if mirror else box, SIDE))
                for each in (self._pictures[index], self.scenery.plates[background.plate])
            )
            columns.append(
                torch.stack([real, plate - background.plate_colour, background.colour.expand_as(real)])
            )
        return Thumbnails(*torch.stack(columns, 1).flatten(2))

    def _find_look(self, row: int, mirror: bool) -> NDArray[np.float32]:
        return self.class_fit(int(self.split.labels[row])).look(self._thumbnails([row], [mirror]))

    def _fit_class(self, label: int) -> ClassFit:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(self.split.labels == label))
        rows = rows[:_FITTED_OBJECTS]
        # Where a plate has gaps, bits of the scene would be taken for parts of the objects.
        plates = [self._describe(index).plate for index in self._owners[rows].tolist()]
        is_clean = self.scenery.shares.numpy()[plates] > 0
        rows = rows[is_clean] if is_clean.sum() >= _RARE else rows
        mirrors, boxes = (np.arange(len(rows)) % 2 == 1) & self._mirror, self.split.boxes[rows]
        boxes = np.where(mirrors[:, None], Transform(mirror=True).boxes(boxes), boxes)
        return ClassFit(self._thumbnails(rows.tolist(), mirrors.tolist()), torch.from_numpy(boxes).float())
