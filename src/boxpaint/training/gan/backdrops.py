"""Tying the background's colours to the picture's latent, so that they vary as much as real ones do.

In a small batch a discriminator cannot see that backgrounds are all alike, and they settle on one or two
looks. Here the first values of the latent name a colour for each of a few bands across the frame, drawn from
a Gaussian fitted to the data, and the generator pays for missing them outside the boxes.
"""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from boxpaint.data.batches import Batch
from boxpaint.nn.boxes import cover

_BANDS = 4


class Backdrops(nn.Module):
    mean: Tensor  # [3 * bands]
    root: Tensor  # [3 * bands, 3 * bands]: the square root of the covariance

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(3 * _BANDS))
        self.register_buffer("root", torch.eye(3 * _BANDS))

    def fit(self, real: Iterable[Batch]) -> None:
        each = (_bands(images, layouts.boxes) for images, layouts in real)
        colours, free = (torch.cat(column).cpu() for column in zip(*each, strict=True))
        mean = (colours * free).sum(0) / (free.sum(0) + 1e-6)
        weighted = (colours - mean) * (free / (free.sum(0) + 1e-6)).sqrt()
        variances, axes = torch.linalg.eigh(weighted.T @ weighted)
        self.mean.copy_(mean)
        self.root.copy_((axes * variances.relu().sqrt()) @ axes.T)

    def missed(self, images: Tensor, boxes: Tensor, latents: Tensor) -> Tensor:
        """The mean distance of images [B, 3, H, W] from the colours that their latents [B, Z] name."""
        colours, free = _bands(images.float(), boxes)
        wanted = self.mean + latents[:, : len(self.mean)] @ self.root
        return ((colours - wanted.clamp(-1, 1)).abs() * free).mean()


def _bands(images: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Each band's mean colour outside the boxes, and the share of it that is outside: both [B, 3 * bands]."""
    outside = (~cover(boxes, *images.shape[2:]))[:, None].to(images.dtype)
    rows = torch.cat([(images * outside).mean(3), outside.mean(3)], 1)
    sums, free = F.adaptive_avg_pool1d(rows, _BANDS).split(3, 1)
    return (sums / (free + 1e-6)).flatten(1), free.expand_as(sums).flatten(1)
