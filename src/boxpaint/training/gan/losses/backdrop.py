"""Tying the background's colours to the picture's latent, so that they vary as much as real ones do.

In a small batch a discriminator cannot see that backgrounds are all alike, and they settle on one or two
looks. Here the first values of the latent name a colour for each of a few bands across the frame, drawn from
a Gaussian fitted to the data, and the generator pays for missing them outside the boxes.
"""

import math
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from boxpaint.data.batches import Batches
from boxpaint.models.base import Generator
from boxpaint.nn.boxes import cover
from boxpaint.training.gan.losses.base import LossTerm, Pass

_BANDS = 4
_FITTED_PICTURES = 256


class BackdropLoss(LossTerm):
    mean: Tensor  # [3 * bands]
    root: Tensor  # [3 * bands, 3 * bands]: the square root of the covariance

    def __init__(self, weight: float, settings: Any, generator: Generator) -> None:
        super().__init__(weight, settings, generator)
        self.register_buffer("mean", torch.zeros(3 * _BANDS))
        self.register_buffer("root", torch.eye(3 * _BANDS))

    def fit(self, batches: Batches) -> None:
        real = islice(batches, math.ceil(_FITTED_PICTURES / batches.batch_size))
        each = (_bands(batch.images, batch.layouts.boxes) for batch in real)
        colours, free = (torch.cat(column).cpu() for column in zip(*each, strict=True))
        mean = (colours * free).sum(0) / (free.sum(0) + 1e-6)
        weighted = (colours - mean) * (free / (free.sum(0) + 1e-6)).sqrt()
        variances, axes = torch.linalg.eigh(weighted.T @ weighted)
        self.mean.copy_(mean)
        self.root.copy_((axes * variances.relu().sqrt()) @ axes.T)

    def forward(self, seen: Pass, drawn: None) -> Tensor:
        """The mean distance of the pictures from the colours that their latents name."""
        colours, free = _bands(seen.output.images.float(), seen.batch.layouts.boxes)
        wanted = self.mean + seen.inputs.image[:, : len(self.mean)] @ self.root
        return ((colours - wanted.clamp(-1, 1)).abs() * free).mean()


def _bands(images: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Each band's mean colour outside the boxes, and the share of it that is outside: both [B, 3 * bands]."""
    outside = (~cover(boxes, *images.shape[2:]))[:, None].to(images.dtype)
    rows = torch.cat([(images * outside).mean(3), outside.mean(3)], 1)
    # Adaptive pooling, by hand: MPS refuses it for a height that does not divide.
    height = rows.shape[2]
    bands = [rows[..., at * height // _BANDS : math.ceil((at + 1) * height / _BANDS)] for at in range(_BANDS)]
    sums, free = torch.stack([band.mean(2) for band in bands], 2).split(3, 1)
    return (sums / (free + 1e-6)).flatten(1), free.expand_as(sums).flatten(1)
