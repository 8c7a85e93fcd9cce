"""A pretrained network's feature maps, for losses that are measured on them."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from boxpaint.errors import BoxpaintError
from boxpaint.nn.basics import resize
from boxpaint.pretrained import load_timm
from boxpaint.size import Size


class FrozenFeatures(nn.Module):
    """Some feature maps of a timm network, for pictures from -1 to 1, which it sees at `size`."""

    scale: Tensor
    shift: Tensor

    def __init__(self, source: str, maps: Sequence[int], size: Size, way_out: str, **options: Any) -> None:
        super().__init__()
        network: Any = load_timm(source, way_out, features_only=True, out_indices=tuple(maps), **options)
        self.network = network.to(memory_format=torch.channels_last)
        self.input_shape = size.height, size.width
        self.channels: list[int] = network.feature_info.channels()
        self.sides: list[int] = [min(size) // stride for stride in network.feature_info.reduction()]
        config = getattr(network, "pretrained_cfg", None) or network.model.pretrained_cfg
        mean, std = (torch.tensor(config[key]).view(3, 1, 1) for key in ("mean", "std"))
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
        inputs = (images * self.scale + self.shift).contiguous(memory_format=torch.channels_last)
        maps = self.network(resize(inputs, self.input_shape))
        return [each.contiguous(memory_format=torch.channels_last) for each in maps]
