"""An exponential moving average (EMA) of the generator's weights."""

from collections.abc import Iterable

import torch
from torch import nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from boxpaint.data.batches import Batch
from boxpaint.models.base import Generator
from boxpaint.nn.spectral import refine_spectral_norms


class EMA(nn.Module):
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
    def recalibrated(
        self, generator: Generator, batches: Iterable[Batch], random: torch.Generator
    ) -> Generator:
        """The averaged generator, with spectral norms and batch statistics measured for its own weights."""
        averaged = generator.copy()
        for target, weight in zip(averaged.parameters(), self.weights, strict=True):
            target.copy_(weight)
        refine_spectral_norms(averaged, iterations=20)
        norms = [each for each in averaged.modules() if isinstance(each, nn.BatchNorm1d | nn.BatchNorm2d)]
        for norm in norms:
            norm.reset_running_stats()
            norm.momentum = None  # a plain mean over the batches
        for batch in batches if norms else ():
            averaged(batch.layouts, averaged.training_inputs(batch, random))
        return averaged
