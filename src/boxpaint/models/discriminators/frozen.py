"""A pretrained network's feature maps, for losses that are measured on them."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from boxpaint.errors import BoxpaintError
from boxpaint.pretrained import load_timm
from boxpaint.size import Size


class FrozenFeatures(nn.Module):
    """The first `maps` feature maps of a timm network, for pictures from -1 to 1."""

    scale: Tensor
    shift: Tensor

    def __init__(self, source: str, maps: int, size: Size, hint: str) -> None:
        super().__init__()
        network: Any = load_timm(source, hint, features_only=True, out_indices=range(maps))
        self.network = network.to(memory_format=torch.channels_last)
        self.channels: list[int] = network.feature_info.channels()
        self.strides: list[int] = network.feature_info.reduction()
        mean, std = (torch.tensor(network.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
        self.register_buffer("scale", 0.5 / std)
        self.register_buffer("shift", (0.5 - mean) / std)
        try:
            self(torch.zeros(1, 3, size.height, size.width))
        except (RuntimeError, AssertionError) as error:
            raise BoxpaintError(
                f"{source}: cannot take pictures of {size} ({error}). Choose a convolutional network."
            ) from error

    def train(self, mode: bool = True) -> Self:
        return super().train(False)  # its batch-norm statistics are frozen too

    def forward(self, images: Tensor) -> list[Tensor]:
        return self.network((images * self.scale + self.shift).contiguous(memory_format=torch.channels_last))
