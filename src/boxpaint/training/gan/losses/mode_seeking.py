"""A mode-seeking loss (after Mao et al., MSGAN, 2019) on objects whose own latent makes little difference.

The picture's latent and the layer noise already give all the variety that the discriminator asks for. So
without this, drawing one object again hardly changes it.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from boxpaint.data.batches import Batch
from boxpaint.errors import BoxpaintError
from boxpaint.models.base import Generator
from boxpaint.training.gan.losses.base import LossTerm, Pass

_ENOUGH = 0.1  # the mean change inside an object, of pixels from -1 to 1
_CELLS = 32  # pictures are compared at about this size, where grain does not count


class ModeSeekingLoss(LossTerm):
    def __init__(self, weight: float, settings: Any, generator: Generator) -> None:
        super().__init__(weight, settings, generator)
        if not generator.settings.capabilities.masks:
            raise BoxpaintError("objective.variety_weight needs a generator with masks. Set it to 0.")
        self._random_inputs = generator.random_inputs

    def draw(self, batch: Batch, random: torch.Generator) -> Tensor:
        return self._random_inputs(batch.layouts, random).objects

    def forward(self, seen: Pass, drawn: Tensor) -> Tensor:
        """How far objects fall short of changing enough with the `drawn` latents, weighted by area."""
        with torch.no_grad():  # the two draws are alike, so the gradient through one is enough
            other = seen.generate(seen.inputs._replace(objects=drawn)).images
        assert seen.output.shares is not None
        cell = max(min(other.shape[2:]) // _CELLS, 1)
        change = F.avg_pool2d((seen.output.images - other).float(), cell).abs().mean(1, keepdim=True)
        shares = seen.output.shares.detach().float()[:, : seen.batch.layouts.valid.shape[1]]
        is_smaller = shares.shape[2:] != other.shape[2:]
        shares = (
            F.adaptive_avg_pool2d(shares, (change.size(2), change.size(3)))
            if is_smaller
            else F.avg_pool2d(shares, cell)
        )
        return (shares * (_ENOUGH - change)).mean((2, 3)).relu().sum(1).mean()
