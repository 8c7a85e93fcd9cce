"""Locality-aware mask adaption: overlapping objects settle who is visible (figure S1 of the supplement)."""

from torch import Tensor, nn

from boxpaint.models.masks import GatedConv
from boxpaint.nn.basics import as_maps, as_rows, resize, scalar
from boxpaint.nn.norm import GROUPS
from boxpaint.nn.spectral import Linear


class MaskAdaption(nn.Module):
    def __init__(self, code_width: int, width: int, side: int, gate_start: float) -> None:
        super().__init__()
        self.grid = (side, side)
        self.key = Linear(code_width, width)
        self.query = Linear(code_width, width)
        self.local = nn.Sequential(
            *(GatedConv(nn.GroupNorm(GROUPS, width), width, gate_start) for _ in range(2))
        )
        self.gate = scalar(0)  # always from 0: key . query is large, and would saturate the tanh

    def forward(self, raw: Tensor, codes: Tensor) -> Tensor:
        """Scale raw masks [B, O, H, W] by factors from 0 to 2, given codes [B, O, code width]."""
        pixel_queries = as_rows(resize(raw, self.grid)) @ self.query(codes)  # [B, pixels, width]
        local_queries = self.local(as_maps(pixel_queries, self.grid))
        keys = self.gate.clamp(-1, 1) * self.key(codes)
        factors = 1 + (as_rows(local_queries) @ keys.mT).tanh()  # [B, pixels, O]
        return raw * resize(as_maps(factors, self.grid), raw.shape[2:])
