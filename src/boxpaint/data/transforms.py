"""The one crop, resize and mirror, for a picture and its boxes alike."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Boxes = NDArray[np.float64]  # [O, 4] x0, y0, x1, y1 in fractions of the picture

_SHIFT, _GROWTH = 0.15, 0.1  # the most that jitter moves and resizes a box, in its own size
ON_FRAME = 0.005  # an edge this near to the frame lies on it


@dataclass(frozen=True)
class Transform:
    """Crop, then resize, then mirror. Boxes are fractions, so resizing alone does not move them."""

    size: tuple[int, int] | None = None  # width and height, whatever the aspect ratio; None keeps the pixels
    crop: tuple[float, float, float, float] = (0, 0, 1, 1)  # in fractions; it may end within a pixel
    mirror: bool = False  # left to right
    resample: Image.Resampling = Image.Resampling.BILINEAR  # stored runs were trained with this default

    def picture(self, image: Image.Image) -> Image.Image:
        x0, y0, x1, y1 = (edge * side for edge, side in zip(self.crop, image.size * 2, strict=True))
        size = self.size or (max(round(x1 - x0), 1), max(round(y1 - y0), 1))
        image = image.resize(size, self.resample, (x0, y0, x1, y1))
        return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if self.mirror else image

    def pixels(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """As `picture`, for an array [H, W, 3]. One that needs no change is not copied."""
        if self.size or self.crop != (0, 0, 1, 1):
            return np.asarray(self.picture(Image.fromarray(pixels)))
        # `take` is several times faster than copying the view [:, ::-1].
        return pixels.take(np.arange(pixels.shape[1])[::-1], 1) if self.mirror else pixels

    def boxes(self, boxes: Boxes) -> Boxes:
        """The same rows, cut to the new picture. A box outside the crop is left with no area."""
        return self.uncut_boxes(boxes).clip(0, 1)

    def uncut_boxes(self, boxes: Boxes) -> Boxes:
        """Each box with its whole extent, which may reach outside the new picture."""
        x0, y0, x1, y1 = self.crop
        boxes = (boxes - (x0, y0, x0, y0)) / ((x1 - x0, y1 - y0) * 2)
        return boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (1, 0, 1, 0) if self.mirror else boxes


def areas(boxes: Boxes) -> NDArray[np.float64]:
    return np.asarray((boxes[..., 2:] - boxes[..., :2]).prod(-1))


def intersections(boxes: Boxes, others: Boxes) -> NDArray[np.float64]:
    """[N, 4] and [M, 4] -> the areas [N, M] that they share."""
    widths, heights = (
        (
            np.minimum.outer(boxes[:, at + 2], others[:, at + 2])
            - np.maximum.outer(boxes[:, at], others[:, at])
        ).clip(0)
        for at in (0, 1)
    )
    return np.asarray(widths * heights)


def jittered(boxes: Boxes, random: np.random.Generator) -> Boxes:
    """Each box moved and resized a little, within the frame."""
    sizes = boxes[:, 2:] - boxes[:, :2]
    centres = boxes[:, :2] + sizes * (0.5 + random.uniform(-_SHIFT, _SHIFT, sizes.shape))
    sizes = np.minimum(sizes * random.uniform(1 - _GROWTH, 1 + _GROWTH, (len(boxes), 1)), 1)
    corners = (centres - sizes / 2).clip(0, 1 - sizes)
    # An edge on the frame stays there: its object is cut off, and would look wrong in the open.
    on_frame = np.abs(boxes - (0, 0, 1, 1)) < ON_FRAME
    moved = np.concatenate([corners, corners + sizes], 1)
    return np.where(on_frame, (0, 0, 1, 1), moved)
