"""LostGAN-V2's head, which refines the masks from the features after a block."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from boxpaint.nn.basics import as_maps, as_rows, resize
from boxpaint.nn.batch_norm import BatchNorm
from boxpaint.nn.boxes import cover
from boxpaint.nn.convolutions import Conv
from boxpaint.nn.layout_batch import LayoutBatch


class MaskRefinement(nn.Module):
    def __init__(self, channels: int, width: int, class_count: int) -> None:
        super().__init__()
        self.conv = Conv(channels, width, bias=False)
        self.norm = BatchNorm(width)
        # A row a class: the weights and bias of its map, then the logit of its blend.
        self.classes = nn.Parameter(F.pad(torch.randn(class_count, width) / width**0.5, (0, 2)))

    def forward(self, x: Tensor, first: Tensor, layouts: LayoutBatch) -> Tensor:
        """Blend `first` [B, O, H, W] with each object's class map, cut to its box, at the size of `x`."""
        shape, places = x.shape[2:], layouts.valid.shape[1]
        weights, bias, blend = F.embedding(layouts.labels, self.classes).split(
            [self.norm.num_features, 1, 1], 2
        )
        maps = as_maps(as_rows(self.norm(self.conv(x)).relu()) @ weights.mT + bias.mT, shape).sigmoid()
        inside = cover(layouts.boxes.view(-1, 1, 4), *shape).view(maps.shape)
        first, blend = resize(first, shape), blend.sigmoid()[..., None]
        refined = (1 - blend) * first[:, :places] + blend * maps * inside
        return torch.cat([refined, first[:, places:]], 1)  # a background object has no class to refine by
