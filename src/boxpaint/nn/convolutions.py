"""Spectrally normalised convolutions, with a resampling step folded into the kernel.

The stored weight is always the plain 3x3 one. Folding is exact and takes 4/9 of the arithmetic.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from boxpaint.nn.packing import convolve_packed, pays_to_pack
from boxpaint.nn.spectral import SpectralLayer


class Conv(SpectralLayer):
    """A convolution that keeps the size."""

    def __init__(self, inputs: int, outputs: int, side: int = 3, bias: bool = True) -> None:
        super().__init__((outputs, inputs, side, side), bias)

    def arrange(self, weight: Tensor) -> Tensor:
        return weight.contiguous(memory_format=torch.channels_last)

    def forward(self, x: Tensor) -> Tensor:
        if pays_to_pack(self.folded):
            return convolve_packed(x, self.kernel(), self.bias, upwards=False)
        return F.conv2d(x, self.kernel(), self.bias, padding=self.weight.shape[-1] // 2)


class UpConv(Conv):
    """Nearest-neighbour x2, then a 3x3 convolution."""

    def arrange(self, weight: Tensor) -> Tensor:
        return super().arrange(_sum_of_shifts(weight).flip(2, 3).transpose(0, 1))

    def forward(self, x: Tensor) -> Tensor:
        if pays_to_pack(self.folded):
            return convolve_packed(x, self.kernel(), self.bias, upwards=True)
        return F.conv_transpose2d(x, self.kernel(), self.bias, stride=2, padding=1)


class DownConv(Conv):
    """A 3x3 convolution, then 2x2 average pooling."""

    def arrange(self, weight: Tensor) -> Tensor:
        return super().arrange(_sum_of_shifts(weight / 4))

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(x, self.kernel(), self.bias, stride=2, padding=1)


def _sum_of_shifts(weight: Tensor) -> Tensor:
    """[.., 3, 3] -> [.., 4, 4]: the kernel laid at each of a 2x2 cell's four places, and summed."""
    # As a matrix product. Pooling with padding does the same, but has had a wrong gradient on CUDA.
    taps = torch.eye(3, dtype=weight.dtype, device=weight.device)
    spread = F.pad(taps, (0, 0, 1, 0)) + F.pad(taps, (0, 0, 0, 1))  # [4, 3], along one axis
    cells = torch.kron(spread, spread).expand(weight.shape[0], 16, 9) @ weight.flatten(2).mT
    return cells.unflatten(1, (4, 4)).permute(0, 3, 1, 2)
