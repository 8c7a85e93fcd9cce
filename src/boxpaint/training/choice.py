"""Choosing a preset and a size from the boxes, when the user names neither."""

from typing import NamedTuple

import numpy as np

from boxpaint.data.report import TINY_PIXELS, count_tiny_boxes
from boxpaint.data.split import Split
from boxpaint.size import MIN_SIDE, Size

THUMBNAIL = Size(64, 64)  # what `fast` paints on a CPU
_LARGE_ENOUGH = 16  # pixels of a median box in that thumbnail, with which `fast` will do
_SMALL_PICTURE = 160  # pictures with no longer side are not worth cutting into patches
_LEAST_WIDTH, _LONGEST_SIDE, _WANTED_BOX = 640, 2048, 24


class Choice(NamedTuple):
    preset: str
    reason: str


def choose_preset(split: Split) -> Choice:
    if not len(split.boxes):
        return Choice("fast", "there are no boxes to go by")
    own = _usual_size(split)
    side = _median_side(split, THUMBNAIL)
    if max(own) <= _SMALL_PICTURE:
        return Choice("fast", f"the pictures are small ({own}), so they can be learned whole")
    if side >= _LARGE_ENOUGH:
        return Choice(
            "fast",
            f"the median box spans {side / THUMBNAIL.width:.0%} of the frame, so pictures are learned whole",
        )
    size = patch_size(split)
    return Choice(
        "patch",
        f"the median box is {_median_side(split, size):.0f} px at {size}, and would be {side:.0f} px in "
        f"a thumbnail of {THUMBNAIL.width}",
    )


def default_size(split: Split) -> Size:
    """What `train` uses on a CPU, when it is given no preset and no size."""
    return patch_size(split) if choose_preset(split).preset == "patch" else THUMBNAIL


def patch_size(split: Split) -> Size:
    """The pictures' usual shape, 640 pixels wide or as much more as small boxes need, and never enlarged."""
    own = _usual_size(split)
    scale = max(_LEAST_WIDTH / own.width, _WANTED_BOX / _median_side(split, own))
    width, height = own.scaled(min(scale, 1, _LONGEST_SIDE / max(own)))
    return Size(max(width, MIN_SIDE), max(height, MIN_SIDE))


def shrinking_remark(split: Split, size: Size) -> str | None:
    """What to say if most boxes come to almost nothing at a size."""
    share = count_tiny_boxes(split, size) / len(split.boxes)
    if share <= 0.5:
        return None
    better = patch_size(split)
    advice = f"--preset patch --size {better}" if max(better) > max(size) else "a larger --size"
    return (
        f"At {size}, {share:.0%} of the boxes are under {TINY_PIXELS} px, too small to learn. Try {advice}."
    )


def _usual_size(split: Split) -> Size:
    """That of the median picture by area, among those that lie the way that most do."""
    is_wide = split.sizes[:, 0] >= split.sizes[:, 1]
    sizes = split.sizes[is_wide == (is_wide.mean() >= 0.5)]
    return Size(*sizes[np.argsort(sizes.prod(1), kind="stable")[len(sizes) // 2]].tolist())


def _median_side(split: Split, size: Size) -> float:
    return float(np.median(np.sqrt(((split.boxes[:, 2:] - split.boxes[:, :2]) * size).prod(1))))
