"""Noticing a collapsed generator from its pixels alone, beside real pictures of the same layouts."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from boxpaint.data.batches import Batch
from boxpaint.models.base import Generator

_PICTURES = 64
_CELLS = 32  # pictures are judged at this size, where grain does not count
_LEVELS, _NEAR = 16, 2  # of each channel; a colour within so many levels of a real one is not stray
_LEAST_RATIO, _MOST_STRAY = 0.3, 0.02


class Health(NamedTuple):
    variety: float  # how much pictures differ from each other, over how much real ones do
    contrast: float  # the same within a picture
    stray_colours: float  # the share of the worst picture that has colours unlike any in the real ones

    def symptom(self) -> str | None:
        if self.contrast < _LEAST_RATIO:
            return f"its pictures are flat, with {self.contrast:.0%} of the real ones' contrast"
        if self.variety < _LEAST_RATIO:
            return f"its pictures look alike, with {self.variety:.0%} of the real ones' variety"
        if self.stray_colours > _MOST_STRAY:
            return f"{self.stray_colours:.0%} of a picture has colours that no real one has"
        return None


@torch.no_grad()
def examine(generator: Generator, batches: Iterable[Batch], random: torch.Generator) -> Health:
    pairs: list[Tensor] = []
    for batch in batches:
        painted = generator(batch.layouts, generator.training_inputs(batch, random)).images
        pairs += F.adaptive_avg_pool2d(torch.cat([painted, batch.images], 1).cpu(), _CELLS)
        if len(pairs) >= _PICTURES:
            break
    return health_of(*torch.stack(pairs).nan_to_num().chunk(2, 1))


def health_of(painted: Tensor, real: Tensor) -> Health:
    """Both are [B, 3, H, W], from -1 to 1."""

    def ratio(over: tuple[int, ...]) -> float:
        own, wanted = (each.std(over, correction=0).mean() + 1e-3 for each in (painted, real))
        return round((own / wanted).item(), 3)

    def levels(images: Tensor) -> tuple[Tensor, ...]:
        return ((images + 1) / 2 * _LEVELS).long().clamp(0, _LEVELS - 1).unbind(1)

    seen = torch.zeros((_LEVELS,) * 3).index_put_(levels(real), torch.ones(()))
    near = F.max_pool3d(seen[None], 2 * _NEAR + 1, stride=1, padding=_NEAR)[0]
    stray = 1 - near[levels(painted)].mean((1, 2)).min().item()
    return Health(ratio((0,)), ratio((2, 3)), round(stray, 3))
