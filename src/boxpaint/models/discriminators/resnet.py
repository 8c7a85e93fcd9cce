"""The paper's discriminator: residual blocks on pixels, with a branch for objects (S1.3)."""

from typing import Annotated, Literal, NamedTuple

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from boxpaint.models.discriminators.base import Discriminator, DiscriminatorSettings, Logits
from boxpaint.nn.basics import act, scalar
from boxpaint.nn.boxes import pool_boxes
from boxpaint.nn.convolutions import Conv, DownConv
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.nn.spectral import Embedding, Linear
from boxpaint.settings import Fraction
from boxpaint.size import Size, nearest_paper_side


class ResNetSettings(DiscriminatorSettings):
    name: Literal["resnet"] = "resnet"
    width: Annotated[int, Field(gt=0, le=1024)] = 64
    gate_start: Fraction = 0

    def build(self, size: Size, class_count: int) -> Discriminator:
        return ResNetDiscriminator(self, size, class_count)


class _Plan(NamedTuple):
    multipliers: tuple[int, ...]
    pooled: range  # the blocks that halve the size
    tap: int  # the block whose output the object branch reads; small boxes read the one before


_PLANS = {
    64: _Plan((1, 2, 4, 8, 16), range(2, 5), tap=2),
    128: _Plan((1, 2, 4, 8, 8, 16), range(5), tap=2),
    256: _Plan((1, 2, 4, 4, 8, 8, 16), range(6), tap=3),
}


class DownBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, gate_start: float, pool: bool, first: bool = False) -> None:
        super().__init__()
        self.pool, self.first = pool, first
        self.conv1 = Conv(inputs, outputs)
        self.conv2 = (DownConv if pool else Conv)(outputs, outputs)
        self.gate = scalar(gate_start)
        self.shortcut = Conv(inputs, outputs, side=1) if pool or inputs != outputs else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        h = self.conv2(act(self.conv1(x if self.first else act(x))))
        return self.shortcut(F.avg_pool2d(x, 2) if self.pool else x) + self.gate.clamp(-1, 1) * h


class ResNetDiscriminator(Discriminator):
    def __init__(self, settings: ResNetSettings, size: Size, class_count: int) -> None:
        super().__init__()
        self.side = nearest_paper_side(size)
        plan, ch, gate = _PLANS[self.side], settings.width, settings.gate_start
        self.tap = plan.tap
        widths = [3, *(ch * multiplier for multiplier in plan.multipliers)]
        self.blocks = nn.ModuleList(
            DownBlock(widths[index], widths[index + 1], gate, index in plan.pooled, first=index == 0)
            for index in range(len(plan.multipliers))
        )
        self.image_score = Linear(widths[-1], 1, bias=False)

        if self.side == 64:
            object_inputs, object_width = 4 * ch, 8 * ch
        else:
            self.small_block = DownBlock(widths[plan.tap], 4 * ch, gate, pool=False)
            self.shared_block = DownBlock(4 * ch, 8 * ch, gate, pool=False)
            object_inputs, object_width = 8 * ch, 16 * ch
        self.object_block = DownBlock(object_inputs, object_width, gate, pool=True)
        self.object_score = Linear(object_width, 1, bias=False)
        self.classes = Embedding(class_count, object_width)

    def forward(self, features: list[Tensor], layouts: LayoutBatch) -> Logits:
        (x,) = features
        maps = []
        for block in self.blocks:
            x = block(x)
            maps.append(x)
        image = act(x).sum((2, 3)) if self.side == 256 else act(x).mean((2, 3))
        objects = act(self.object_block(self._crops(maps, layouts))).sum((2, 3))
        projection = (self.classes(layouts.pack(layouts.labels)) * objects).sum(1)
        return Logits([self.image_score(image)], [self.object_score(objects)[:, 0] + projection])

    def _crops(self, maps: list[Tensor], layouts: LayoutBatch) -> Tensor:
        def crop(features: Tensor) -> Tensor:
            return pool_boxes(features, layouts, bins=8, aligned=False)

        if self.side == 64:
            return crop(maps[self.tap])
        boxes = layouts.pack(layouts.boxes)
        small = (boxes[:, 2:] - boxes[:, :2] < 0.5).all(1)
        fine = self.shared_block(self.small_block(maps[self.tap - 1]))
        return torch.where(small[:, None, None, None], crop(fine), crop(self.shared_block(maps[self.tap])))
