"""Batch-group normalisation, modulated pixel by pixel by the objects that are there."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from boxpaint.nn.basics import BlockStyle, as_maps, as_rows, resize, scalar
from boxpaint.nn.spectral import Linear

GROUPS = 4


def pixel_shares(masks: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Each object's share of each pixel at a smaller size: masks [B, O, H, W] -> [B, h * w, O]."""
    resized = as_rows(resize(masks, shape))
    return resized * (resized.sum(2, keepdim=True) + 1e-4).reciprocal()


class BatchGroupNorm(nn.Module):
    def __init__(self, channels: int, style_width: int, style: BlockStyle) -> None:
        super().__init__()
        self.batch_norm = nn.BatchNorm2d(channels, affine=False)
        self.rho = scalar(0.1) if style.group_norm else None
        self.gate = style.gate()
        self.gamma = Linear(style_width, channels)
        self.beta = Linear(style_width, channels)

    def forward(self, x: Tensor, styles: Tensor, shares: Tensor) -> Tensor:
        """x [B, C, H, W], styles [B, O, style width], shares [B, H * W, O]."""
        h = self.batch_norm(x)
        if self.rho is not None:
            h = torch.lerp(h, F.group_norm(x, GROUPS).to(x.dtype), self.rho.clamp(0, 1).to(x.dtype))
        gate = self.gate.clamp(-1, 1)
        gamma, beta = (
            as_maps(shares @ (gate * project(styles)), x.shape[2:]) for project in (self.gamma, self.beta)
        )
        return torch.addcmul(beta + h, gamma, h)
