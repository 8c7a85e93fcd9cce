"""Batch normalisation whose statistics can be had apart from applying them, and can span all ranks."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from boxpaint.nn.basics import as_rows
from boxpaint.runtime.distributed import Summed


class Moments(torch.autograd.Function):
    """Maps [B, C, H, W] -> each one's mean and mean square, [B, 2, C] in float32.

    Left to autograd, the gradient would take seven passes over the maps instead of one.
    """

    @staticmethod
    def forward(context: Any, maps: Tensor) -> Tensor:
        context.save_for_backward(maps)
        rows, exact = as_rows(maps), torch.promote_types(maps.dtype, torch.float32)
        return torch.stack([rows.mean(1, dtype=exact), (rows * rows).mean(1, dtype=exact)], 1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        (maps,) = context.saved_tensors
        each = (gradient / (maps.shape[2] * maps.shape[3]))[:, :, None, None]
        level, slope = each[:, 0].to(maps.dtype), (2 * each[:, 1]).to(maps.dtype)
        return torch.addcmul(level, maps.permute(0, 2, 3, 1), slope).permute(0, 3, 1, 2)


def mean_and_variance(moments: Tensor) -> tuple[Tensor, Tensor]:
    mean, square = moments.unbind(-2)
    return mean, torch.addcmul(square, mean, mean, value=-1).relu()


def standardiser(mean: Tensor, variance: Tensor) -> Tensor:
    """The scale and the shift, [..., 2, C], that give a mean of 0 and a variance of 1."""
    scale = (variance + 1e-5).rsqrt()
    return torch.stack([scale, -mean * scale], -2)


class BatchNorm(nn.BatchNorm2d):
    spans_ranks = False

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.spans_ranks):
            return super().forward(x)
        scale, shift = standardiser(*self.statistics(Moments.apply(x), x.shape[2] * x.shape[3]))
        scale, shift = scale * self.weight, shift * self.weight + self.bias
        return torch.addcmul(shift.to(x.dtype)[:, None, None], x, scale.to(x.dtype)[:, None, None])

    def statistics(self, moments: Tensor, pixels: int) -> tuple[Tensor, Tensor]:
        """The mean and the variance [C] to normalise by, given the `Moments` of maps of so many pixels."""
        assert self.running_mean is not None and self.running_var is not None
        if not self.training:
            return self.running_mean, self.running_var
        count: Tensor | int
        if self.spans_ranks:  # their numbers of objects differ, and may be 0
            sums = Summed.apply(F.pad(moments, (0, 1), value=1).sum(0))
            count = sums[0, -1].detach().clamp(min=1)
            mean, variance = mean_and_variance(sums[:, :-1] / count)
        else:
            count, (mean, variance) = moments.shape[0], mean_and_variance(moments.mean(0))
        with torch.no_grad():
            assert self.num_batches_tracked is not None
            batches = self.num_batches_tracked.add_(1)
            share = self.momentum or 1 / batches
            self.running_mean.lerp_(mean, share)
            self.running_var.lerp_(variance * (count * pixels / (count * pixels - 1)), share)
        return mean, variance


def span_ranks(network: nn.Module, spanning: bool) -> None:
    for module in network.modules():
        if isinstance(module, BatchNorm):
            module.spans_ranks = spanning
