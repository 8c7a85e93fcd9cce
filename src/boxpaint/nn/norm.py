"""Batch-group normalisation, modulated pixel by pixel by the objects that are there."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from boxpaint.nn.basics import BlockStyle, as_maps, as_rows, resize, scalar
from boxpaint.nn.batch_norm import BatchNorm, Moments, mean_and_variance, standardiser
from boxpaint.nn.spectral import Linear

GROUPS = 4


def pixel_shares(masks: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Each object's share of each pixel at a smaller size, then a 1: [B, O, H, W] -> [B, h * w, O + 1]."""
    resized = as_rows(resize(masks, shape))
    shares = resized * (resized.sum(2, keepdim=True) + 1e-4).reciprocal().to(resized.dtype)
    return F.pad(shares, (0, 1), value=1)


class BatchGroupNorm(nn.Module):
    """Both norms, their blend and the modulation are linear in x, so they come to one scale and one shift."""

    def __init__(self, channels: int, style_width: int, style: BlockStyle) -> None:
        super().__init__()
        self.batch_norm = BatchNorm(channels, affine=False)
        self.rho = scalar(0.1) if style.group_norm else None
        self.gate = style.gate()
        self.gamma = Linear(style_width, channels)
        self.beta = Linear(style_width, channels)

    def forward(self, x: Tensor, styles: Tensor, shares: Tensor) -> Tensor:
        """x [B, C, H, W], styles [B, O, style width], shares from `pixel_shares`."""
        moments = Moments.apply(x)
        blend = standardiser(*self.batch_norm.statistics(moments, x.shape[2] * x.shape[3]))[None]
        if self.rho is not None:
            grouped = moments.unflatten(2, (GROUPS, -1))
            grouped = grouped.mean(3, keepdim=True).expand_as(grouped).flatten(2)
            blend = torch.lerp(blend, standardiser(*mean_and_variance(grouped)), self.rho.clamp(0, 1))
        scale, shift = blend.split(1, 1)
        # A row an object, and a last one for the shares' 1, which passes the normalised x through.
        gate = self.gate.clamp(-1, 1)
        gamma = F.pad(gate * self.gamma(styles), (0, 0, 0, 1), value=1)
        beta = F.pad(gate * self.beta(styles), (0, 0, 0, 1))
        scales, shifts = (
            as_maps(shares @ rows, x.shape[2:]) for rows in (gamma * scale, torch.addcmul(beta, gamma, shift))
        )
        return torch.addcmul(shifts, scales, x)
