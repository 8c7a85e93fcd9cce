"""The parts of a patch generator, and the two passes that training and painting both make of them."""

import torch
from torch import Tensor

from boxpaint.models.base import FamilySettings, Generator
from boxpaint.models.patch.background import Background, with_context
from boxpaint.models.patch.foreground import Foreground, Layer
from boxpaint.models.patch.layers import View
from boxpaint.models.patch.plates import Plates
from boxpaint.models.patch.sketches import LOOK_WIDTH, Sketches
from boxpaint.nn.layout_batch import LayoutBatch


class PatchNetworks(Generator):
    latent_width = LOOK_WIDTH
    tile_sides = 768, 352  # of the background and of the foreground

    def __init__(
        self, settings: FamilySettings, class_count: int, width: int, background_width: int, adaption: str
    ) -> None:
        super().__init__(settings, class_count)
        self.plates = Plates(settings.size)
        self.background = Background(background_width)
        self.sketches = Sketches(class_count)
        self.foreground = Foreground(width, class_count, adaption)

    def scene(self, view: View, layouts: LayoutBatch, looks: Tensor, style: Tensor) -> Tensor:
        """The plate, with the surroundings of embedded objects: [B, 3, H, W]."""
        plate, labels = self.plates(style, view.window, view.noise.shape[2:]), layouts.pack(layouts.labels)
        if not torch.compiler.is_compiling() and not len(labels):
            return plate
        return with_context(
            plate, self.sketches(labels, looks), self.sketches.embedded(labels), view, layouts
        )

    def layer(
        self, background: Tensor, view: View, layouts: LayoutBatch, looks: Tensor, taint: float = 0
    ) -> Layer:
        sketches = self.sketches(layouts.pack(layouts.labels), looks)
        return self.foreground(background, view, layouts, looks, sketches, taint)
