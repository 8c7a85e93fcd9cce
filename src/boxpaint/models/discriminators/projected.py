"""Small image and object heads on a frozen pretrained network (after Sauer et al., Projected GANs, 2021)."""

from itertools import pairwise
from typing import Annotated, Literal

import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from boxpaint.models.discriminators.base import Discriminator, DiscriminatorSettings, Logits
from boxpaint.models.discriminators.frozen import FrozenFeatures
from boxpaint.nn.basics import resize
from boxpaint.nn.boxes import pool_boxes
from boxpaint.nn.convolutions import Conv, DownConv
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.nn.spectral import Embedding, Linear
from boxpaint.pretrained import find_folder
from boxpaint.size import Size

_BINS = 4
_HINT = (
    "Name a folder with --set discriminator.network=FOLDER, or train with --preset lama, "
    "which needs no pretrained network but takes far longer."
)


class ProjectedSettings(DiscriminatorSettings):
    name: Literal["projected"] = "projected"
    network: Annotated[str, Field(min_length=1)] = "timm/resnet18.a1_in1k"
    maps: Annotated[int, Field(ge=1, le=5)] = 4
    width: Annotated[int, Field(gt=0, le=1024)] = 32
    mixing: bool = False  # add each deeper map to the one before, through a fixed random projection
    classifier: bool = False  # name each object from the deepest map, for the class loss

    def build(self, size: Size, class_count: int) -> Discriminator:
        return ProjectedDiscriminator(self, size, class_count)

    def download(self) -> None:
        find_folder(self.network, _HINT)


class Heads(nn.Module):
    """The image head and the object head of one feature map."""

    def __init__(self, channels: int, side: int, width: int, class_count: int) -> None:
        super().__init__()
        self.reduce = Conv(channels, width, side=1)
        halvings = max((side // 4).bit_length() - 1, 0)  # down to 4 to 7 cells
        self.image_convs = nn.ModuleList(DownConv(width, width) for _ in range(halvings))
        self.image_score = Conv(width, 1)
        self.object_features = Linear(width * _BINS**2, 2 * width)
        self.object_score = Linear(2 * width, 1)
        self.classes = Embedding(class_count, 2 * width)

    def forward(self, features: Tensor, layouts: LayoutBatch) -> tuple[Tensor, Tensor]:
        x = F.leaky_relu(self.reduce(features), 0.2)
        crops = pool_boxes(x, layouts, _BINS, aligned=True).permute(0, 2, 3, 1).flatten(1)
        objects = F.leaky_relu(self.object_features(crops), 0.2)
        projection = (self.classes(layouts.pack(layouts.labels)) * objects).sum(1)
        for conv in self.image_convs:
            x = F.leaky_relu(conv(x), 0.2)
        return self.image_score(x), self.object_score(objects)[:, 0] + projection


class ProjectedDiscriminator(Discriminator):
    def __init__(self, settings: ProjectedSettings, size: Size, class_count: int) -> None:
        super().__init__()
        self.frozen = FrozenFeatures(settings.network, settings.maps, size, _HINT)
        maps = zip(self.frozen.channels, self.frozen.strides, strict=True)
        self.heads = nn.ModuleList(
            Heads(channels, min(size) // stride, settings.width, class_count) for channels, stride in maps
        )
        channels = self.frozen.channels
        self.mixers = nn.ModuleList(_mixer(*pair) for pair in pairwise(channels) if settings.mixing)
        self.classifier = nn.Linear(channels[-1], class_count) if settings.classifier else None

    def encode(self, images: Tensor) -> list[Tensor]:
        maps = self.frozen(images)
        for at, mixer in reversed(list(enumerate(self.mixers))):
            maps[at] = maps[at] + resize(mixer(maps[at + 1]), maps[at].shape[2:])
        return maps

    def forward(self, features: list[Tensor], layouts: LayoutBatch) -> Logits:
        scores = [heads(each, layouts) for heads, each in zip(self.heads, features, strict=True)]
        classes = None
        if self.classifier is not None:
            pooled = pool_boxes(features[-1], layouts, 1, aligned=True).flatten(1)
            classes = self.classifier(F.layer_norm(pooled, pooled.shape[1:]))
        return Logits([image for image, _ in scores], [objects for _, objects in scores], classes)


def _mixer(shallow: int, deep: int) -> nn.Module:
    mixer = nn.Conv2d(deep, shallow, 1, bias=False)
    nn.init.orthogonal_(mixer.weight)
    return mixer.requires_grad_(False)
