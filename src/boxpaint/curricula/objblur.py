"""ObjBlur (Frolov et al., 2024): blur the objects or the background of real pictures, less and less."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike
from pydantic import PositiveInt
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from boxpaint.curricula.schedules import ScheduleLike, strength_at
from boxpaint.errors import BoxpaintError
from boxpaint.layout import MAX_OVERSHOOT
from boxpaint.nn.boxes import cover
from boxpaint.settings import Fraction, Settings


class ObjBlur(Settings):
    """Call it on each batch of real pictures, in any training loop.

    Attributes:
        start_size: pixels that the shorter side is shrunk to at full strength.
        p_objects: the chance that a picture has its objects blurred, rather than its background.
        schedule: a name from `SCHEDULES`, a function from time (0 to 1) to strength (1 to 0),
            or strengths at evenly spaced times.
        share: the share of training that the curriculum lasts. 0 turns it off.
    """

    start_size: PositiveInt = 4
    p_objects: Fraction = 0.5
    schedule: ScheduleLike = "linear"
    share: Fraction = 1.0

    def strength(self, progress: float) -> float:
        """From 1 (shrunk to `start_size`) to 0 (untouched), for `progress` from 0 to 1."""
        if not progress >= 0:
            raise BoxpaintError(f"progress is {progress}; give the share of training done, from 0 to 1.")
        if progress >= self.share:
            return 0.0
        return strength_at(self.schedule, progress / self.share)

    def __call__(
        self,
        images: Tensor,
        boxes: Tensor | Sequence[Tensor | ArrayLike],
        progress: float,
        generator: torch.Generator | None = None,
    ) -> Tensor:
        """Blur images [B, C, H, W], floats in any range or uint8. The input is never written to.

        Args:
            boxes: an [O, 4] for each image, or one [B, O, 4] padded with zeros; x0, y0, x1, y1 in fractions.
            progress: the share of training done.
            generator: the source of the coins, on the images' device. Default: torch's own.
        """
        if images.ndim != 4 or len(boxes) != len(images):
            raise BoxpaintError(
                f"ObjBlur takes images [B, C, H, W] and B sets of boxes, not {list(images.shape)} "
                f"and {len(boxes)}."
            )
        padded = _padded(boxes).to(images.device)
        strength = self.strength(progress)
        height, width = images.shape[2:]
        shorter = min(height, width)
        if strength == 0 or self.start_size >= shorter:
            return images
        starts = (self.start_size * side / shorter for side in (height, width))
        shrunk = [
            int((1 - strength) * (side - start) + start)
            for side, start in zip((height, width), starts, strict=True)
        ]
        exact = images.to(torch.promote_types(images.dtype, torch.float32))
        blurred = F.interpolate(
            F.interpolate(exact, shrunk, mode="bilinear", antialias=True), (height, width), mode="bilinear"
        )
        if not images.is_floating_point():
            blurred = blurred.round()
        blur_objects = (
            torch.rand(len(images), 1, 1, generator=generator, device=images.device) < self.p_objects
        )
        keep = cover(padded, height, width) != blur_objects
        return torch.where(keep[:, None], images, blurred.to(images.dtype))


def _padded(boxes: Tensor | Sequence[Tensor | ArrayLike]) -> Tensor:
    if not isinstance(boxes, Tensor):
        each_image = [torch.as_tensor(each, dtype=torch.float32).reshape(-1, 4) for each in boxes]
        boxes = pad_sequence(each_image, batch_first=True)
    if boxes.ndim != 3 or boxes.shape[2] != 4:
        raise BoxpaintError(f"ObjBlur takes boxes [B, O, 4] or a list of [O, 4], not {list(boxes.shape)}.")
    if boxes.is_cpu and (boxes > 1 + MAX_OVERSHOOT).any():  # looking at boxes on a GPU would stall it
        raise BoxpaintError(
            "ObjBlur takes boxes in fractions from 0 to 1: divide pixels by the image's size."
        )
    return boxes
