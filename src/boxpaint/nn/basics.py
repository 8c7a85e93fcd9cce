"""The small operations that every block uses. Maps are kept channels last throughout."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

SLOPE = 0.01
_PART = {"cpu": 64, "accelerator": 2048}  # objects whose maps stay in a CPU's cache, or fill a small GPU


def act(x: Tensor, slope: float = SLOPE) -> Tensor:
    return F.leaky_relu(x, slope)


def scalar(start: float) -> nn.Parameter:
    """One learned number, such as a ReZero gate."""
    return nn.Parameter(torch.tensor(float(start)))


class BlockStyle(NamedTuple):
    """What sets one family's blocks apart from another's."""

    gate_start: float | None  # None: no gates
    noise_start: float | None = None  # None: no layer noise
    group_norm: bool = True
    slope: float = SLOPE

    def gate(self) -> nn.Parameter:
        """Where there are no gates, a fixed 1."""
        return nn.Parameter(torch.ones(()), False) if self.gate_start is None else scalar(self.gate_start)


def resize(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Bilinear to (height, width), with half-pixel centres and no antialiasing."""
    if x.shape[-2:] == shape:
        return x
    with as_given(x):
        return F.interpolate(x, shape, mode="bilinear")


def as_given(x: Tensor) -> torch.autocast:
    """Turns mixed precision off, which would resample in float32 and multiply in bfloat16."""
    return torch.autocast(x.device.type, enabled=False)


def is_plain_inference() -> bool:
    """With no gradient and no graph to record, Python may loop over what the values call for."""
    return not torch.compiler.is_compiling() and torch.is_inference_mode_enabled()


def in_parts(function: Callable[..., Tensor], *objects: Tensor) -> Tensor:
    """Apply a function that takes each row alone. Inference does so in parts, which bounds its memory."""
    length = _PART.get(objects[0].device.type, _PART["accelerator"])
    if not is_plain_inference() or len(objects[0]) <= length:
        return function(*objects)
    return torch.cat(list(map(function, *(each.split(length) for each in objects))))


def as_rows(maps: Tensor) -> Tensor:
    """[B, C, H, W] -> [B, H * W, C], a row a pixel, for matrix products. Copies nothing."""
    return maps.permute(0, 2, 3, 1).flatten(1, 2)


def as_maps(rows: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The inverse of `as_rows`."""
    return rows.unflatten(1, shape).permute(0, 3, 1, 2)
