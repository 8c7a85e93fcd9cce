"""What a loss term is, and what it is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from boxpaint.data.batches import Batch, Batches
from boxpaint.models.base import Generator, Inputs, Output
from boxpaint.training.clock import Clock


@dataclass
class Pass:
    """A micro-batch and what the generator made of it. Generated picture `i` is the twin of real one `i`."""

    batch: Batch
    inputs: Inputs
    output: Output
    encode: Callable[[Tensor], list[Tensor]]  # pictures -> the discriminator's frozen maps, after DiffAugment
    generate: Callable[[Inputs], Output]  # the same layouts from other inputs

    @cached_property
    def real_features(self) -> list[Tensor]:
        return self.encode(self.batch.images)

    @cached_property
    def fake_features(self) -> list[Tensor]:
        return self.encode(self.output.images)


class LossTerm(nn.Module):
    """Built only if its weight is above 0. Its buffers are saved with the run, and nothing optimises it."""

    def __init__(self, weight: float, settings: Any, generator: Generator) -> None:
        """`settings` are the objective's."""
        super().__init__()
        self.weight = weight

    def weight_at(self, clock: Clock) -> float:
        return self.weight

    def fit(self, batches: Batches) -> None:
        """Fill buffers from the training data, before a new run's first step."""

    def draw(self, batch: Batch, random: torch.Generator) -> Any:
        """Whatever `forward` needs at random. Drawing only here keeps resuming exact."""

    def forward(self, seen: Pass, drawn: Any) -> Tensor:
        """The loss before weighting: a scalar."""
        raise NotImplementedError
