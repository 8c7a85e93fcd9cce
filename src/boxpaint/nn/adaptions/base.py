"""What every mask adaption is given."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from boxpaint.nn.basics import BlockStyle


class ObjectCodes(NamedTuple):
    codes: Tensor  # [B, O, code width]
    latents: Tensor  # [B, O, Z]: the part of the code that is random
    valid: Tensor  # [B, O]


class Plan(NamedTuple):
    code_width: int
    width: int
    # The size that the adaption works at. With None it is half the masks', and is fully convolutional.
    grid: tuple[int, int] | None
    style: BlockStyle


class Adaption(nn.Module):
    """Raw masks [B, O, H, W] -> adapted masks, never negative and zero for padding. This one does nothing."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self._grid = plan.grid

    def grid(self, raw: Tensor) -> tuple[int, int]:
        return self._grid or (raw.shape[2] // 2, raw.shape[3] // 2)

    def forward(self, raw: Tensor, objects: ObjectCodes) -> Tensor:
        return raw


def softmax_over_objects(logits: Tensor, valid: Tensor) -> Tensor:
    """Padding gets nothing, even where a layout is all padding."""
    valid = valid[..., None, None]
    return logits.masked_fill(~valid, torch.finfo(logits.dtype).min).softmax(1) * valid
