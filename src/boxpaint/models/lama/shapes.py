"""Raw masks: each object's shape, placed in its box."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from boxpaint.nn.boxes import place_masks


class Shapes(NamedTuple):
    masks: Tensor  # [B, O, M, M] in their boxes' own frames; zeros for padding
    boxes: Tensor  # [B, O, 4]
    has_background: bool
    background: Tensor | None  # [B, M, M]; with None, it has what the objects leave uncovered

    def placed(self, shape: tuple[int, int], part: int | None = None) -> Iterator[Tensor]:
        """Raw masks [B, O, *shape], or `part` objects of them at a time. A background's comes last, alone."""
        whole = [(self.masks, self.boxes)]
        parts = zip(self.masks.split(part, 1), self.boxes.split(part, 1), strict=True) if part else whole
        logs = self.boxes.new_zeros(())
        for masks, boxes in parts:
            raw = place_masks(masks.flatten(0, 1), boxes.flatten(0, 1), *shape).unflatten(0, masks.shape[:2])
            if self.has_background and self.background is None:  # `prod`'s gradient would stall a GPU
                logs = logs + (1 - raw.float()).clamp(min=1e-6).log().sum(1, keepdim=True)
            yield raw
        if self.background is not None:
            frames = F.pad(self.boxes.new_ones(self.boxes.shape[0], 2), (2, 0))
            yield place_masks(self.background, frames, *shape)[:, None]
        elif self.has_background:
            yield logs.exp().to(raw.dtype)


def even_masks(valid: Tensor) -> Tensor:
    """[B, O]: an equal share for each object."""
    return valid / valid.sum(1, keepdim=True).clamp(min=1)


def tainted(raw: Tensor, even: Tensor, taint: float) -> Tensor:
    """Raw masks with some of the even ones mixed in, and with channels last."""
    if taint:
        raw = (1 - taint) * raw + taint * even[..., None, None].to(raw.dtype)
    return raw.contiguous(memory_format=torch.channels_last)
