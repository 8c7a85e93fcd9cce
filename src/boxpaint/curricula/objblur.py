"""ObjBlur (Frolov et al., 2024): blur the objects or the background of real pictures, less and less."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from boxpaint.curricula.blur import Blurring
from boxpaint.errors import BoxpaintError
from boxpaint.layout import MAX_OVERSHOOT
from boxpaint.nn.boxes import cover
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.settings import Fraction


class ObjBlur(Blurring):
    """Call it on each batch of real pictures in any training loop, or on one picture in `__getitem__`.

    Attributes:
        start_size: pixels that the shorter side is shrunk to at full strength.
        p_objects: the chance that a picture has its objects blurred, rather than its background.
        schedule, share: how the strength falls, and over what share of training, as in `Curriculum`.
    """

    name: Literal["objblur"] = "objblur"
    p_objects: Fraction = 0.5

    def __call__(
        self,
        images: Tensor,
        boxes: Any,
        progress: float,
        generator: torch.Generator | None = None,
    ) -> Tensor:
        """Blur each picture's objects or its background.

        Args:
            images: [B, C, H, W] or one [C, H, W], floats in any range or uint8. They are never written to.
            boxes: x0, y0, x1, y1 in fractions. For a batch, an [O, 4] for each image, or one [B, O, 4] padded
                with zeros. For one image, an [O, 4].
            progress: the share of training done.
            generator: decides between objects and background, on the images' device. Default: torch's own.

        Returns:
            Images of the same shape and type; `images` itself once the curriculum is over.
        """
        _require_channels_first(images)
        if images.ndim == 3:
            batch = images[None]
            eased = self(batch, [boxes], progress, generator)
            return images if eased is batch else eased[0]
        if len(boxes) != len(images):
            raise BoxpaintError(
                f"ObjBlur takes images [B, C, H, W] and B sets of boxes, not {list(images.shape)} "
                f"and {len(boxes)}."
            )
        padded = _padded(boxes).to(images.device)
        blurred = self.blurred(images, progress)
        if blurred is images:
            return images
        chances = torch.rand(len(images), 1, 1, generator=generator, device=images.device)
        keep = cover(padded, *images.shape[2:]) != (chances < self.p_objects)
        return torch.where(keep[:, None], images, blurred)

    def ease(
        self,
        images: Tensor,
        layouts: LayoutBatch,
        classes: Sequence[str],
        progress: float,
        random: torch.Generator,
    ) -> tuple[Tensor, LayoutBatch]:
        return self(images, layouts.clipped().boxes, progress, random), layouts


def _require_channels_first(images: object) -> None:
    """With channels last, a picture would pass for one that is too narrow to blur."""
    if isinstance(images, Tensor) and images.ndim in (3, 4) and not images.shape[-1] <= 4 < images.shape[-3]:
        return
    given = list(images.shape) if isinstance(images, Tensor) else type(images).__name__
    raise BoxpaintError(
        f"ObjBlur takes a tensor [B, C, H, W] or [C, H, W], not {given}. Put the channels first, as "
        "torchvision.transforms.v2.functional.to_image does for a PIL image or an array."
    )


def _padded(boxes: Tensor | Sequence[Tensor | ArrayLike]) -> Tensor:
    if not isinstance(boxes, Tensor):
        each_image = [torch.as_tensor(each, dtype=torch.float32) for each in boxes]
        if odd := [list(each.shape) for each in each_image if each.numel() and each.shape[1:] != (4,)]:
            raise BoxpaintError(f"ObjBlur takes an [O, 4] of boxes for each image, not {odd[0]}.")
        boxes = pad_sequence([each.reshape(-1, 4) for each in each_image], batch_first=True)
    if boxes.ndim != 3 or boxes.shape[2] != 4:
        raise BoxpaintError(f"ObjBlur takes boxes [B, O, 4] or a list of [O, 4], not {list(boxes.shape)}.")
    if boxes.is_cpu:  # looking at boxes on a GPU would stall it
        _require_corners(boxes)
    return boxes


def _require_corners(boxes: Tensor) -> None:
    if (boxes > 1 + MAX_OVERSHOOT).any():
        raise BoxpaintError(
            "ObjBlur takes boxes in fractions from 0 to 1: divide pixels by the image's size."
        )
    if (backwards := (boxes[..., 2:] < boxes[..., :2]).any(-1)).any():
        raise BoxpaintError(
            f"ObjBlur takes boxes as two corners, x0, y0, x1, y1, and {boxes[backwards][0].tolist()} ends "
            "before it starts. Convert widths and heights with torchvision.ops.box_convert."
        )
