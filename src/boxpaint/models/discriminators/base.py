"""What the objective needs of a discriminator."""

from typing import NamedTuple

from torch import Tensor, nn

from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.settings import Settings
from boxpaint.size import Size


class Logits(NamedTuple):
    """High for real. Each head gives one tensor, and heads count equally."""

    images: list[Tensor]  # each [B, ...]
    objects: list[Tensor]  # each [N]
    classes: Tensor | None = None  # [N, classes] logits, if it has a classifier


class Discriminator(nn.Module):
    def encode(self, images: Tensor) -> list[Tensor]:
        """The part that never learns, whose result therefore serves both updates of a step."""
        return [images]

    def forward(self, features: list[Tensor], layouts: LayoutBatch) -> Logits:
        raise NotImplementedError


class DiscriminatorSettings(Settings):
    name: str  # in `registry.DISCRIMINATORS`

    def build(self, size: Size, class_count: int) -> Discriminator:
        raise NotImplementedError

    def download(self) -> None:
        """Fetch what `build` will need, so that a missing network is reported before any slow work."""
