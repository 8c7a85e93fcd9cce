"""The generator's residual blocks."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from boxpaint.nn.basics import BlockStyle, act, as_given
from boxpaint.nn.convolutions import Conv, UpConv
from boxpaint.nn.norm import BatchGroupNorm


class GatedConv(nn.Module):
    """x + gate * conv3x3(act(norm(x)))"""

    def __init__(self, norm: nn.Module, width: int, style: BlockStyle) -> None:
        super().__init__()
        self.slope = style.slope
        self.norm = norm
        self.conv = Conv(width, width, bias=False)
        self.gate = style.gate()

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(x, self.gate.to(x.dtype), self.conv(act(self.norm(x), self.slope)))


class Noise(nn.Module):
    def __init__(self, channels: int, start: float | None) -> None:
        super().__init__()
        self.strength = nn.Parameter(torch.full((channels,), math.log(math.expm1(start)))) if start else None

    def forward(self, x: Tensor, plane: Tensor) -> Tensor:
        if self.strength is None:
            return x
        # With channels last on both sides, the sum and its gradient read memory in order.
        strength = F.softplus(self.strength).to(x.dtype)
        return torch.addcmul(x.permute(0, 2, 3, 1), plane[..., None].to(x.dtype), strength).permute(
            0, 3, 1, 2
        )


class UpBlock(nn.Module):
    """Doubles the size, less one pixel where the next size is odd (figure S2 of the LAMA supplement)."""

    def __init__(self, inputs: int, outputs: int, style_width: int, style: BlockStyle) -> None:
        super().__init__()
        self.slope = style.slope
        self.norm1 = BatchGroupNorm(inputs, style_width, style)
        self.conv1 = UpConv(inputs, outputs, bias=False)
        self.noise1 = Noise(outputs, style.noise_start)
        self.norm2 = BatchGroupNorm(outputs, style_width, style)
        self.conv2 = Conv(outputs, outputs, bias=False)
        self.noise2 = Noise(outputs, style.noise_start)
        self.gate = style.gate()
        self.shortcut = Conv(inputs, outputs, side=1)

    def forward(self, x: Tensor, styles: Tensor, shares: tuple[Tensor, Tensor], planes: Tensor) -> Tensor:
        """`shares` are at the sizes before and after; `planes` [B, 2, H, W] is the noise."""
        height, width = planes.shape[2:]
        h = self.conv1(act(self.norm1(x, styles, shares[0]), self.slope))[..., :height, :width]
        h = self.conv2(act(self.norm2(self.noise1(h, planes[:, 0]), styles, shares[1]), self.slope))
        shortcut = self.shortcut(x)
        with as_given(shortcut):
            shortcut = F.interpolate(shortcut, scale_factor=2)[..., :height, :width]
        return torch.addcmul(shortcut, self.gate.to(h.dtype), self.noise2(h, planes[:, 1]))
