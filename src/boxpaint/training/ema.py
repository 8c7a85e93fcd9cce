"""A moving average of the generator's weights."""

from collections.abc import Iterable

import torch
from torch import nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from boxpaint.models.lama.generator import Generator
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.nn.spectral import refine_spectral_norms


class Average(nn.Module):
    """Its half-life is a fixed share of the steps so far, so one setting suits runs of any length."""

    def __init__(self, generator: Generator, half_life: float) -> None:
        super().__init__()
        self.half_life = half_life
        self.weights = nn.ParameterList(
            nn.Parameter(each.detach().clone(), False) for each in generator.parameters()
        )
        self._pairs = list(self.weights), list(generator.parameters())

    def update(self, steps_done: int) -> None:
        decay = 0.5 ** (1 / (self.half_life * steps_done))
        get_ema_multi_avg_fn(decay)(*self._pairs, None)

    @torch.no_grad()
    def generator_like(
        self, generator: Generator, layouts: Iterable[LayoutBatch], random: torch.Generator
    ) -> Generator:
        """The averaged generator, with spectral norms and batch statistics measured for its own weights."""
        averaged = generator.copy()
        for target, weight in zip(averaged.parameters(), self.weights, strict=True):
            target.copy_(weight)
        refine_spectral_norms(averaged, iterations=20)
        for norm in averaged.modules():
            if isinstance(norm, nn.BatchNorm2d):
                norm.reset_running_stats()
                norm.momentum = None  # a plain mean over the batches
        for batch in layouts:
            averaged(batch, averaged.draw(batch, random))
        return averaged
