"""Each object's shape, made from its code alone (S1.1 of the LAMA supplement)."""

import torch
from torch import Tensor, nn

from boxpaint.nn.basics import BlockStyle, act, resize
from boxpaint.nn.batch_norm import BatchNorm
from boxpaint.nn.blocks import GatedConv
from boxpaint.nn.convolutions import Conv
from boxpaint.nn.spectral import Linear


class ObjectMasks(nn.Module):
    def __init__(self, code_width: int, width: int, blocks: int, style: BlockStyle) -> None:
        super().__init__()
        self.slope = style.slope
        self.start = Linear(code_width, width * 4 * 4)
        self.blocks = nn.ModuleList(GatedConv(BatchNorm(width), width, style) for _ in range(blocks))
        self.norm = BatchNorm(width)
        self.to_mask = Conv(width, 1, side=1)

    def forward(self, codes: Tensor) -> Tensor:
        """codes [N, code width] -> masks [N, M, M] in (0, 1), where M = 4 * 2 ** blocks."""
        x = self.start(codes).unflatten(1, (-1, 4, 4)).contiguous(memory_format=torch.channels_last)
        for block in self.blocks:
            x = resize(block(x), (2 * x.shape[2], 2 * x.shape[3]))
        return self.to_mask(act(self.norm(x), self.slope))[:, 0].sigmoid()
