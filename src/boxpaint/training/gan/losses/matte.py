"""Teaching a generator that paints objects as a layer to make that layer the shape of the objects."""

from typing import Any

from torch import Tensor

from boxpaint.errors import BoxpaintError
from boxpaint.models.base import Generator
from boxpaint.models.patch.generator import Matting, PatchGenerator
from boxpaint.training.clock import Clock
from boxpaint.training.gan.losses.base import LossTerm, Pass

_OPAQUE_STEPS = 150


class _LayerLoss(LossTerm):
    def __init__(self, weight: float, settings: Any, generator: Generator) -> None:
        super().__init__(weight, settings, generator)
        if not isinstance(generator, PatchGenerator):
            raise BoxpaintError(
                f"matte_weight and opacity_weight are for the family patch, not {generator.settings.family}."
            )

    def colour_error(self, seen: Pass) -> Tensor:
        """Of the layer's own colours inside the boxes, so that they go on learning where it is clear."""
        matting: Matting = seen.output.extra
        return ((matting.layer.colours - seen.batch.images).abs() * matting.boxed).mean()


class MatteLoss(_LayerLoss):
    """Charges for opacity, so the background shows through wherever it explains the real picture as well."""

    def forward(self, seen: Pass, drawn: None) -> Tensor:
        layer = seen.output.extra.layer
        opacity = layer.alpha.mean() + layer.raw_masks.float().sum(1).clamp(max=1).mean()
        return self.colour_error(seen) + 0.15 * opacity


class OpacityLoss(_LayerLoss):
    """Holds the layer opaque until it has learned some colours. Otherwise it may turn clear for good."""

    def weight_at(self, clock: Clock) -> float:
        return self.weight * max(1 - clock.step / _OPAQUE_STEPS, 0)

    def forward(self, seen: Pass, drawn: None) -> Tensor:
        matting: Matting = seen.output.extra
        return self.colour_error(seen) + 0.2 * ((1 - matting.layer.alpha) * matting.boxed).mean()
