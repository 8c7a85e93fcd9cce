"""L1 distances to the real picture that has the same layout."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from boxpaint.models.base import Generator
from boxpaint.models.discriminators.frozen import FrozenFeatures
from boxpaint.training.clock import Clock
from boxpaint.training.gan.losses.base import LossTerm, Pass


class PixelLoss(LossTerm):
    def __init__(self, weight: float, settings: Any, generator: Generator) -> None:
        super().__init__(weight, settings, generator)
        self.steps: int | None = settings.pixel_steps

    def weight_at(self, clock: Clock) -> float:
        return self.weight * (1 if self.steps is None else max(1 - clock.step / self.steps, 0))

    def forward(self, seen: Pass, drawn: None) -> Tensor:
        return F.l1_loss(seen.output.images.float(), seen.batch.images)


class EdgeLoss(LossTerm):
    """On differences of neighbouring pixels. It sees a chequerboard that a strided network misses."""

    def forward(self, seen: Pass, drawn: None) -> Tensor:
        error = seen.output.images.float() - seen.batch.images
        return error.diff(dim=2).abs().mean() + error.diff(dim=3).abs().mean()


class PerceptualLoss(LossTerm):
    def __init__(self, weight: float, settings: Any, generator: Generator) -> None:
        super().__init__(weight, settings, generator)
        hint = "Name a folder or another timm network with --set objective.perceptual_network=NAME."
        network = FrozenFeatures(settings.perceptual_network, 5, generator.settings.training_size, hint)
        self.features = network.to(generator.device).forward  # a submodule would be saved with the run

    def forward(self, seen: Pass, drawn: None) -> Tensor:
        fake, real = self.features(seen.output.images), self.features(seen.batch.images)
        return torch.stack(list(map(F.l1_loss, fake, real))).mean()
