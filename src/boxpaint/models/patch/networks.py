"""The parts of a patch generator, and the scene that training and painting both start from."""

from torch import Tensor

from boxpaint.models.base import FamilySettings, Generator
from boxpaint.models.patch.background import Background, with_context
from boxpaint.models.patch.foreground import Foreground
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

    def scene(self, view: View, layouts: LayoutBatch, sketches: Tensor | None, style: Tensor) -> Tensor:
        """The plate, with the surroundings of embedded objects if there are `sketches`: [B, 3, H, W]."""
        plate = self.plates(style, view.window, view.noise.shape[2:])
        if sketches is None:
            return plate
        embedded = self.sketches.embedded(layouts.pack(layouts.labels))
        return with_context(plate, sketches, embedded, view, layouts)
