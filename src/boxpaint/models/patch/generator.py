"""The generator of the family `patch`: a background, and the objects as a layer over it."""

import math
from typing import Annotated, Literal, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from pydantic import Field, field_validator
from torch import Tensor

from boxpaint.data.batches import Batch, Batches
from boxpaint.data.split import Split
from boxpaint.models.base import Capabilities, Edit, FamilySettings, Inputs, Output
from boxpaint.models.patch.background import first_guess
from boxpaint.models.patch.batches import Patches, Twins
from boxpaint.models.patch.foreground import Layer
from boxpaint.models.patch.layers import GRID, View
from boxpaint.models.patch.matting import separate
from boxpaint.models.patch.networks import PatchNetworks
from boxpaint.models.patch.painting import NOISE_SIDE, paint_edit, paint_whole
from boxpaint.nn.basics import as_given
from boxpaint.nn.boxes import cover
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.size import MAX_CANVAS_SIDE, MIN_SIDE, Size

Width = Annotated[int, Field(gt=0, le=512, multiple_of=4)]


class PatchSettings(FamilySettings):
    family: Literal["patch"] = "patch"
    patch_side: Annotated[int, Field(ge=32, le=512, multiple_of=GRID)] = 64
    width: Width = 32
    background_width: Width = 32
    adaption: Literal["lama", "none"] = "lama"

    @field_validator("size")
    @classmethod
    def _within_limits(cls, size: Size) -> Size:
        if min(size) < MIN_SIDE or max(size) > MAX_CANVAS_SIDE:
            raise ValueError(f"each side must be from {MIN_SIDE} to {MAX_CANVAS_SIDE} pixels")
        return size

    def build(self, class_count: int) -> "PatchGenerator":
        return PatchGenerator(self, class_count, self.width, self.background_width, self.adaption)

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(masks=True, background=True, any_size=True, inpainting=True, onnx=True)

    @property
    def training_size(self) -> Size:
        return Size(self.patch_side, self.patch_side)

    def batches(
        self, split: Split, batch_size: int, mirror: bool, seed: int, device: torch.device
    ) -> Patches:
        return Patches(split, self.size, self.patch_side, batch_size, mirror, seed, device)


class _Known(NamedTuple):
    """A training batch's `Inputs.extra`."""

    view: View
    pixels: Tensor  # [B, 3, H, W] the real patches
    hole: Tensor  # [B, 4]
    has_embedded: bool


class Matting(NamedTuple):
    """A training pass's `Output.extra`."""

    layer: Layer
    boxed: Tensor  # [B, 1, H, W] 1 inside the objects' padded boxes


class PatchGenerator(PatchNetworks):
    noise_length = NOISE_SIDE**2

    def fit(self, batches: Batches, fine_tuning: bool) -> None:
        assert isinstance(batches, Patches)
        scenery = batches.scenery
        self.plates.pictures.copy_(torch.from_numpy(scenery.plates))
        self.plates.thresholds.copy_(
            torch.special.ndtri(scenery.shares.cumsum(0)[:-1].clamp(0, 1)).clamp(-99, 99)
        )
        for network in self.background, self.foreground:
            network.tone.is_grey.fill_(scenery.is_grey)
        tints = scenery.tints
        self.plates.tints.copy_(torch.cat([tints.mean[None], (tints.axes * tints.spreads).T]))
        for label in np.unique(batches.split.labels).tolist():
            fitted = batches.class_fit(label)
            self.sketches.pictures.classes[label] = fitted.pictures()
            self.sketches.bounds.classes[label] = fitted.bounds
            self.sketches.priors.classes[label] = fitted.priors
            self.sketches.embedded.classes[label] = fitted.is_embedded
        if not fine_tuning:  # a trained network reads sizes in the units that it learned
            logs = np.log(np.maximum(batches.pixel_boxes[:, 2:] - batches.pixel_boxes[:, :2], 1))
            self.foreground.log_sizes.copy_(torch.from_numpy(np.stack([logs.mean(0), logs.std(0) + 0.2])))

    def training_inputs(self, batch: Batch, random: torch.Generator) -> Inputs:
        twins: Twins = batch.extra
        noise = torch.randn(batch.images[:, :1].shape, generator=random, device=random.device)
        spare = batch.layouts.valid.shape[1] - twins.looks.shape[1]  # if the layouts were rounded up
        looks = batch.layouts.pack(F.pad(twins.looks, (0, 0, 0, spare)))
        view = View(twins.window, twins.zoom, twins.from_layout, noise)
        known = _Known(view, batch.images, twins.hole, twins.has_embedded)
        return Inputs(twins.style, looks, noise.flatten(1), extra=known)

    def forward(self, layouts: LayoutBatch, inputs: Inputs) -> Output:
        view, pixels, hole, has_embedded = inputs.extra
        shape, from_layout = pixels.shape[2:], view.from_layout[:, None, None, None] > 0
        with as_given(pixels):
            boxed = cover(layouts.unpack(view.padded_boxes(layouts)) / shape[0], *shape)[:, None]
            known = (~(boxed | cover(hole[:, None], *shape)[:, None] | from_layout)).float()
            sketches = self.sketches(layouts.pack(layouts.labels), inputs.objects)
            scene = self.scene(view, layouts, sketches if has_embedded else None, inputs.image)
            guess = first_guess(scene, pixels, known)
        background = self.background(guess, known, inputs.image, view)
        # The background must not learn from the objects that hide it, or erasing would paint them back.
        background = background.detach().where(boxed, background)
        layer = self.foreground(background, view, layouts, inputs.objects, sketches)
        shares = layer.shares * layer.alpha.detach()[..., ::2, ::2].to(layer.shares.dtype)
        return Output(layer.over(background), shares=shares, extra=Matting(layer, boxed.float()))

    def paint(self, layouts: LayoutBatch, inputs: Inputs, masks: bool = False) -> Output:
        return paint_whole(self, layouts, inputs, masks)

    def paint_with_entropy(self, layouts: LayoutBatch, inputs: Inputs) -> tuple[Tensor, Tensor]:
        painted = paint_whole(self, layouts, inputs, entropy=True)
        return painted.images, painted.extra

    def edit_scale(self, photo: Size, sides: NDArray[np.float64]) -> float:
        """A photograph is shrunk to the model's size, but no further than leaves its boxes a usual size."""
        mean, spread = self.foreground.log_sizes.mean(1).tolist()
        smallest_usual = math.exp(mean - 2 * spread - np.median(np.log(sides).mean(1)))
        return min(max(max(self.settings.size) / max(photo), smallest_usual), 1)

    def edit(self, edit: Edit, layouts: LayoutBatch, inputs: Inputs) -> Tensor:
        return paint_edit(self, edit, layouts, inputs)

    def separate(self, edit: Edit, layouts: LayoutBatch) -> Tensor:
        return separate(self, edit, layouts)
