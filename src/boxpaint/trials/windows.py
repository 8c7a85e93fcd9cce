"""What the trial's detector learns from: windows of pictures, with ordinary augmentation."""

from collections.abc import Sequence
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from boxpaint.data.pixels import load_pictures
from boxpaint.data.split import Split
from boxpaint.data.transforms import Boxes, Transform, areas
from boxpaint.size import Size

WINDOW = 128
_USUAL_SIDE = 36  # pixels of a typical box, once the pictures are scaled
_LONGEST_SIDE = 2048
_AT_OBJECTS = 0.75  # the share of windows that hold a chosen object; the others lie anywhere
_ZOOM, _COLOUR, _TINT = 1.25, 0.25, 0.05  # the most that each changes
_LEAST_VISIBLE = 0.4  # of a box that a window cuts


class Example(NamedTuple):
    pixels: NDArray[np.uint8]  # [H, W, 3]
    boxes: Boxes
    labels: NDArray[np.intp]


def usual_sides(split: Split) -> dict[int, float]:
    """Each class's median side of a box, as a share of its picture's longer side."""
    sizes = np.repeat(split.sizes, np.diff(split.offsets), 0)
    sides = np.sqrt(areas(split.boxes) * sizes.prod(1)) / sizes.max(1)
    return {each: float(np.median(sides[split.labels == each])) for each in np.unique(split.labels).tolist()}


def working_side(split: Split) -> int:
    """The longer side at which an average class suits the detector. Only tiny pictures are enlarged."""
    usual = geometric_mean(usual_sides(split).values())
    return round(max(min(_USUAL_SIDE / usual, np.median(split.sizes.max(1)), _LONGEST_SIDE), WINDOW))


def examples_of(split: Split, side: int, classes: Sequence[str]) -> list[Example]:
    """The pictures with this longer side, and their labels as places in `classes`."""
    pictures, _ = load_pictures(
        split, [Size(*each).scaled(side / max(each)) for each in split.sizes.tolist()]
    )
    labels = np.array([classes.index(name) for name in split.classes], np.intp)[split.labels]
    rows = map(slice, split.offsets[:-1], split.offsets[1:])
    return [Example(each, split.boxes[own], labels[own]) for each, own in zip(pictures, rows, strict=True)]


class Windows:
    """Every box is as likely to be chosen, so classes come as often as in whole pictures."""

    def __init__(self, examples: Sequence[Example], mirror: bool) -> None:
        self._examples, self._mirror = examples, mirror
        self._owners = np.repeat(np.arange(len(examples)), [len(each.labels) for each in examples])

    def draw(self, random: np.random.Generator) -> tuple[Tensor, dict[str, Tensor]]:
        """A picture [3, WINDOW, WINDOW] from 0 to 1 and its objects, as torchvision's detectors take them."""
        at_object = random.random() < _AT_OBJECTS and len(self._owners) > 0
        index = random.choice(self._owners) if at_object else random.integers(len(self._examples))
        pixels, boxes, labels = self._examples[int(index)]
        size = np.array(pixels.shape[1::-1])
        extent = np.round(WINDOW * _ZOOM ** random.uniform(-1, 1))
        centre = random.random(2) * size
        if at_object:
            centre = (
                random.choice(boxes).reshape(2, 2).mean(0) * size + random.uniform(-0.35, 0.35, 2) * extent
            )
        start = (centre - extent / 2).clip(0, np.maximum(size - extent, 0)).round()
        x0, y0, x1, y1 = corners = np.hstack([start, start + extent]).astype(int).tolist()
        cut = Image.fromarray(pixels[y0:y1, x0:x1]).crop((0, 0, x1 - x0, y1 - y0))  # black beyond the frame
        transform = Transform((WINDOW, WINDOW), mirror=self._mirror and random.random() < 0.5)
        whole = transform.uncut_boxes(
            Transform(crop=tuple(np.divide(corners, np.tile(size, 2)))).uncut_boxes(boxes)
        )
        seen = areas(whole.clip(0, 1)) > _LEAST_VISIBLE * areas(whole)
        objects = {
            "boxes": torch.from_numpy(whole[seen].clip(0, 1) * WINDOW).float(),
            "labels": torch.from_numpy(labels[seen]).long(),
        }
        return _jittered_colours(as_tensor(np.asarray(transform.picture(cut))), random), objects


def as_tensor(pixels: NDArray[np.uint8]) -> Tensor:
    return torch.tensor(pixels).permute(2, 0, 1) / 255


def _jittered_colours(image: Tensor, random: np.random.Generator) -> Tensor:
    """Brightness, contrast, saturation and white balance, as one affine map."""
    brightness, contrast, saturation = 1 + random.uniform(-_COLOUR, _COLOUR, 3)
    gains = brightness * (1 + random.uniform(-_TINT, _TINT, (3, 1)))
    mix = gains * contrast * (saturation * np.eye(3) + (1 - saturation) / 3)
    shift = gains * (1 - contrast) * float(image.mean())
    return (
        torch.addmm(image.new_tensor(shift), image.new_tensor(mix), image.flatten(1))
        .clamp(0, 1)
        .view(image.shape)
    )
