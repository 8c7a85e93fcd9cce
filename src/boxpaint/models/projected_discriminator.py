"""Small image and object heads on a frozen pretrained network (after Sauer et al., Projected GANs, 2021)."""

from typing import Annotated, Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from boxpaint.layout_batch import LayoutBatch
from boxpaint.models.discriminator import Discriminator, Verdict
from boxpaint.models.frozen import FrozenFeatures
from boxpaint.nn.basics import as_maps, as_rows, resize
from boxpaint.nn.boxes import cover, pool_boxes
from boxpaint.nn.convolutions import Conv, DownConv
from boxpaint.nn.spectral import Embedding, Linear
from boxpaint.settings import Settings
from boxpaint.size import Size

_BINS = 4
_WAY_OUT = (
    "Name a folder with --set discriminator.network=FOLDER, or train with --preset lama, "
    "which needs no pretrained network but takes far longer."
)


class ProjectedSettings(Settings):
    name: Literal["projected"] = "projected"
    network: Annotated[str, Field(min_length=1)] = "timm/resnet18.a1_in1k"
    maps: Annotated[int, Field(ge=0, le=5)] = 4
    width: Annotated[int, Field(gt=0, le=1024)] = 32
    first_map: int = 0
    zoom: float = 1
    gain: float = 1
    norm: str = "none"
    mixing: bool = False
    dense: bool = False
    classify: bool = False
    transformer: str | None = None
    cells: int = 9
    depths: tuple[int, ...] = (2, 5, 8, 11)

    def build(self, size: Size, class_count: int) -> Discriminator:
        return ProjectedDiscriminator(self, size, class_count)


def _norm(x, kind, groups):
    if kind == "batch":
        return torch.cat([F.batch_norm(each, None, None, training=True) for each in x.chunk(groups)])
    if kind == "pixel":
        return F.layer_norm(x.permute(0, 2, 3, 1), x.shape[1:2]).to(x.dtype).permute(0, 3, 1, 2)
    return x


class Heads(nn.Module):
    """The image head and the object head of one feature map."""

    def __init__(self, channels: int, side: int, settings: ProjectedSettings, class_count: int) -> None:
        super().__init__()
        width, self.s = settings.width, settings
        self.reduce = Conv(channels, width, side=1)
        halvings = max((side // 4).bit_length() - 1, 0)  # down to 4 to 7 cells
        self.image_convs = nn.ModuleList(DownConv(width, width) for _ in range(halvings))
        self.image_score = Conv(width, 1)
        self.object_features = Linear(width * _BINS**2, 2 * width)
        self.object_score = Linear(2 * width, 1)
        self.classes = Embedding(class_count, 2 * width)
        if settings.dense:
            self.dense = Conv(width, width, side=1)
            self.dense_classes = Embedding(class_count + 1, width)

    def forward(self, features: Tensor, layouts: LayoutBatch, groups: int) -> tuple[list[Tensor], Tensor]:
        x = _norm(self.reduce(features), self.s.norm, groups)
        x = F.leaky_relu(x if self.s.gain == 1 else x * self.s.gain, 0.2)
        crops = pool_boxes(x, layouts, _BINS, aligned=True).permute(0, 2, 3, 1).flatten(1)
        objects = F.leaky_relu(self.object_features(crops), 0.2)
        projection = (self.classes(layouts.pack(layouts.labels)) * objects).sum(1)
        images = []
        if self.s.dense:
            b, o = layouts.valid.shape
            inside = cover(layouts.boxes.view(-1, 1, 4), *x.shape[2:]).view(b, o, -1).mT.float()
            inside = inside / inside.sum(2, keepdim=True).clamp(min=1)
            table = self.dense_classes.kernel()
            wanted = inside @ F.embedding(layouts.labels, table) + table[-1]
            images.append((as_rows(F.leaky_relu(self.dense(x), 0.2)) * wanted).sum(2))
        for conv in self.image_convs:
            x = F.leaky_relu(_norm(conv(x), self.s.norm, groups), 0.2)
        return [*images, self.image_score(x)], self.object_score(objects)[:, 0] + projection


class ProjectedDiscriminator(Discriminator):
    def __init__(self, settings: ProjectedSettings, size: Size, class_count: int) -> None:
        super().__init__()
        self.s, channels, sides = settings, [], []
        self.frozen = self.transformer = None
        if settings.maps:
            seen = Size(round(size.width * settings.zoom), round(size.height * settings.zoom))
            self.frozen = FrozenFeatures(
                settings.network, range(settings.first_map, settings.maps), seen, _WAY_OUT
            )
            channels, sides = list(self.frozen.channels), list(self.frozen.sides)
            if settings.mixing:
                self.mix = nn.ModuleList(
                    nn.Conv2d(b, a, 1, bias=False) for a, b in zip(channels, channels[1:])
                )
                for each in self.mix:
                    nn.init.orthogonal_(each.weight)
                self.mix.requires_grad_(False)
        if settings.transformer:
            side = 14 * settings.cells
            self.transformer = FrozenFeatures(
                settings.transformer, settings.depths, Size(side, side), _WAY_OUT, img_size=side
            )
            channels, sides = channels + self.transformer.channels, sides + self.transformer.sides
        self.heads = nn.ModuleList(Heads(c, side, settings, class_count) for c, side in zip(channels, sides))
        if settings.classify:
            self.classifier = nn.Linear(channels[-1], 2 * class_count)
        self.batch = 0

    def encode(self, images: Tensor) -> list[Tensor]:
        maps = []
        if self.frozen is not None:
            maps = self.frozen(images)
            if self.s.mixing:
                for at in reversed(range(len(self.mix))):
                    maps[at] = maps[at] + resize(self.mix[at](maps[at + 1]), maps[at].shape[2:])
        if self.transformer is not None:
            kind = torch.bfloat16 if images.is_cuda else images.dtype
            maps = maps + [_norm(each, "pixel", 1).to(kind) for each in self.transformer(images)]
        return maps

    def forward(self, features: list[Tensor], layouts: LayoutBatch) -> Verdict:
        groups = 1 if features[0].requires_grad else 2
        scores = [heads(each, layouts, groups) for heads, each in zip(self.heads, features, strict=True)]
        classes = None
        if self.s.classify:
            pooled = pool_boxes(features[-1], layouts, 1, aligned=True).flatten(1)
            classes = self.classifier(F.layer_norm(pooled, pooled.shape[1:]))
        return Verdict(
            [each for images, _ in scores for each in images], [objects for _, objects in scores], classes
        )
