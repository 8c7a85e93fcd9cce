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
from boxpaint.models.base import Capabilities, Edit, FamilySettings, Generator, Inputs, Output
from boxpaint.models.patch.alignment import matching_plate
from boxpaint.models.patch.background import CONTEXT_REACH, Background, first_guess, with_context
from boxpaint.models.patch.batches import Patches, Twins
from boxpaint.models.patch.foreground import Foreground, Layer
from boxpaint.models.patch.layers import BOX_PADDING, GRID, View
from boxpaint.models.patch.plates import PLATES, TINT_WIDTH, Plates
from boxpaint.models.patch.sketches import GROWTH, LOOK_WIDTH, SIDE, Sketches
from boxpaint.models.patch.tiles import tiles
from boxpaint.nn.basics import as_given, resize
from boxpaint.nn.boxes import cover
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.size import MAX_CANVAS_SIDE, MIN_SIDE, Size

_NOISE_SIDE = 251  # a picture's noise is one square that repeats, so it is the same for any size and tiling
_BORDER = 16  # pixels painted beyond the frame and cut off, with the marks that zero padding leaves

Width = Annotated[int, Field(gt=0, le=512, multiple_of=4)]


class PatchSettings(FamilySettings):
    family: Literal["patch"] = "patch"
    patch_side: Annotated[int, Field(ge=32, le=512, multiple_of=GRID)] = 64
    width: Width = 32
    background_width: Width = 48
    adaption: Literal["lama", "none"] = "lama"

    @field_validator("size")
    @classmethod
    def _within_limits(cls, size: Size) -> Size:
        if min(size) < MIN_SIDE or max(size) > MAX_CANVAS_SIDE:
            raise ValueError(f"each side must be from {MIN_SIDE} to {MAX_CANVAS_SIDE} pixels")
        return size

    def build(self, class_count: int) -> "PatchGenerator":
        return PatchGenerator(self, class_count)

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


class Matting(NamedTuple):
    """A training pass's `Output.extra`."""

    layer: Layer
    boxed: Tensor  # [B, 1, H, W] 1 inside the objects' padded boxes


class PatchGenerator(Generator):
    latent_width = LOOK_WIDTH
    noise_length = _NOISE_SIDE**2
    tile_sides = 1024, 320  # of the background and of the foreground

    def __init__(self, settings: PatchSettings, class_count: int) -> None:
        super().__init__(settings, class_count)
        self.plates = Plates(settings.size)
        self.background = Background(settings.background_width)
        self.sketches = Sketches(class_count)
        self.foreground = Foreground(settings.width, class_count, settings.adaption)

    def fit(self, batches: Batches, fine_tuning: bool) -> None:
        assert isinstance(batches, Patches)
        scenery = batches.scenery
        self.plates.pictures.copy_(torch.from_numpy(scenery.plates))
        self.plates.thresholds.copy_(
            torch.special.ndtri(scenery.shares.cumsum(0)[:-1].clamp(0, 1)).clamp(-99, 99)
        )
        tints = scenery.tints
        self.plates.tints.copy_(torch.cat([tints.mean[None], (tints.axes * tints.spreads).T]))
        for label in np.unique(batches.split.labels).tolist():
            fitted = batches.class_fit(label)
            self.sketches.pictures.classes[label] = fitted.pictures()
            self.sketches.log_shares.classes[label] = fitted.shares.log().clamp(min=-1e4)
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
        return Inputs(twins.style, looks, noise.flatten(1), extra=_Known(view, batch.images, twins.hole))

    def forward(self, layouts: LayoutBatch, inputs: Inputs) -> Output:
        view, pixels, hole = inputs.extra
        shape, from_layout = pixels.shape[2:], view.from_layout[:, None, None, None] > 0
        with as_given(pixels):
            boxed = cover(layouts.unpack(view.padded_boxes(layouts)) / shape[0], *shape)[:, None]
            known = (~(boxed | cover(hole[:, None], *shape)[:, None] | from_layout)).float()
            guess = first_guess(self._scene(view, layouts, inputs.objects, inputs.image), pixels, known)
        background = self.background(guess, known, inputs.image, view)
        # The background must not learn from the objects that hide it, or erasing would paint them back.
        background = background.detach().where(boxed, background)
        layer = self._layer(background, view, layouts, inputs.objects)
        shares = resize(layer.shares, shape) * layer.alpha.detach().to(layer.shares.dtype)
        return Output(layer.over(background), shares=shares, extra=Matting(layer, boxed.float()))

    def paint(self, layouts: LayoutBatch, inputs: Inputs, masks: bool = False) -> Output:
        width, height = size = inputs.size or self.settings.size
        shape = _on_grid(height + 2 * _BORDER), _on_grid(width + 2 * _BORDER)
        corners = [
            -_BORDER / width,
            -_BORDER / height,
            (shape[1] - _BORDER) / width,
            (shape[0] - _BORDER) / height,
        ]
        window, ones = inputs.image.new_tensor(corners), torch.ones_like(inputs.image[:, 0])
        zoom = math.sqrt(math.prod(self.settings.size) / math.prod(size))
        view = View(ones[:, None] * window, ones * zoom, ones, _noise(inputs.noise, shape))
        layouts = layouts.within(window)
        style, frame = (
            self.plates.style(inputs.image),
            np.s_[..., _BORDER : _BORDER + height, _BORDER : _BORDER + width],
        )
        looks = self.sketches.looks(layouts.pack(layouts.labels), inputs.objects)
        if torch.compiler.is_exporting():  # one graph for any layouts cannot choose objects for tiles
            scene = self._scene(view, layouts, looks, style)
            background = self.background(scene, torch.zeros_like(view.noise), style, view)
            return Output(self._layer(background, view, layouts, looks).over(background)[frame])

        images = view.noise.new_empty(len(layouts), *shape, 3).permute(0, 3, 1, 2)
        planes = images.new_zeros(2, len(layouts), layouts.valid.shape[1] * masks, *shape)
        for index, own_looks in enumerate(layouts.unpack(looks)):
            one = slice(index, index + 1)
            own, own_layouts = View(*(each[one] for each in view)), layouts.single(index)
            background = self._tiled_background(own, own_layouts, own_looks, style[one])
            images[one] = background
            own_planes = planes[:, index] if masks else None
            self._add_objects(images[one], background, own, own_layouts, own_looks, inputs.taint, own_planes)
        return Output(images[frame], planes[0][frame], shares=planes[1][frame])

    def edit_scale(self, photo: Size, sides: NDArray[np.float64]) -> float:
        """A photograph is shrunk to the model's size, but no further than leaves its boxes a usual size."""
        mean, spread = self.foreground.log_sizes.mean(1).tolist()
        smallest_usual = math.exp(mean - 2 * spread - np.median(np.log(sides).mean(1)))
        return min(max(max(self.settings.size) / max(photo), smallest_usual), 1)

    def edit(self, edit: Edit, layouts: LayoutBatch, inputs: Inputs) -> Tensor:
        height, width = edit.pixels.shape[2:]
        shape = _on_grid(height), _on_grid(width)
        pixels = F.pad(edit.pixels, (0, shape[1] - width, 0, shape[0] - height), mode="replicate")
        padded = pixels.new_tensor([0, 0, shape[1] / width, shape[0] / height])  # in the edit's fractions
        window = edit.window[:2].repeat(2).lerp(edit.window[2:].repeat(2), padded)[None]
        ones = pixels.new_ones(1)
        view = View(window, ones, 0 * ones, _noise(inputs.noise, shape))
        background, result = pixels, torch.zeros_like(pixels[:, :1]).repeat(1, 4, 1, 1)
        if len(edit.erase):
            padding = BOX_PADDING * pixels.new_tensor(
                [-1 / shape[1], -1 / shape[0], 1 / shape[1], 1 / shape[0]]
            )
            holes = cover((edit.erase / padded[2:].repeat(2) + padding)[None], *shape)[:, None].float()
            guess = first_guess(matching_plate(self.plates, window, pixels, 1 - holes), pixels, 1 - holes)
            style, nothing = (
                pixels.new_zeros(1, PLATES + TINT_WIDTH),
                LayoutBatch.pad([[]], [[]]).to(self.device),
            )
            background = self._tiled_background(view, nothing, inputs.objects, style, (guess, 1 - holes))
            result = torch.cat([background * holes, holes], 1)
        if len(layouts.slots):
            layouts = layouts.within(padded)
            looks = self.sketches.looks(
                layouts.pack(layouts.labels), inputs.objects, _round_boxes(background, layouts)
            )
            self._add_objects(result, background, view, layouts, looks)
        return result[0, :, :height, :width]

    def _scene(self, view: View, layouts: LayoutBatch, looks: Tensor, style: Tensor) -> Tensor:
        """The plate, with the surroundings of embedded objects."""
        plate, labels = self.plates(style, view.window, view.noise.shape[2:]), layouts.pack(layouts.labels)
        return with_context(
            plate, self.sketches(labels, looks), self.sketches.embedded(labels), view, layouts
        )

    def _layer(
        self, background: Tensor, view: View, layouts: LayoutBatch, looks: Tensor, taint: float = 0
    ) -> Layer:
        sketches = self.sketches(layouts.pack(layouts.labels), looks)
        return self.foreground(background, view, layouts, looks, sketches, taint)

    def _tiled_background(
        self,
        view: View,
        layouts: LayoutBatch,
        looks: Tensor,
        style: Tensor,
        photo: tuple[Tensor, Tensor] | None = None,
    ) -> Tensor:
        """Of one view. `photo` is a first guess, with the mask of its known pixels."""
        whole = view.noise.new_empty(1, *view.noise.shape[2:], 3).permute(0, 3, 1, 2)
        for tile in tiles(view, layouts, self.tile_sides[0], self.background.reach, CONTEXT_REACH):
            if photo is None:
                guess = self._scene(tile.view, tile.layouts, looks[tile.objects], style)
                known = torch.zeros_like(tile.view.noise)
            else:
                guess, known = map(tile.cut, photo)
            painted = self.background(guess, known, style, tile.view)
            whole[..., *tile.inner] = tile.trimmed(painted)
        return whole

    def _add_objects(
        self,
        target: Tensor,
        background: Tensor,
        view: View,
        layouts: LayoutBatch,
        looks: Tensor,
        taint: float = 0,
        planes: Tensor | None = None,
    ) -> None:
        """Composite one view's objects onto `target`, which is RGB or premultiplied RGBA.

        `planes` [2, O, H, W] receives the objects' raw masks, and their shares of each pixel.
        """
        for tile in tiles(view, layouts, self.tile_sides[1], self.foreground.reach):
            if not len(tile.objects):
                continue
            layer = self._layer(tile.cut(background), tile.view, tile.layouts, looks[tile.objects], taint)
            colours = F.pad(layer.colours, (0, 0, 0, 0, 0, target.shape[1] - 3), value=1)
            target[..., *tile.inner].lerp_(tile.trimmed(colours), tile.trimmed(layer.alpha))
            if planes is not None:
                raw, shares = (resize(each, colours.shape[2:]) for each in (layer.raw_masks, layer.shares))
                planes[:, tile.objects, *tile.inner] = tile.trimmed(torch.cat([raw, shares * layer.alpha]))


def _round_boxes(pixels: Tensor, layouts: LayoutBatch) -> Tensor:
    """What one picture shows where its objects' sketches lie: [N, 3, SIDE, SIDE]."""
    starts, ends = layouts.pack(layouts.boxes).split(2, 1)
    scales = torch.diag_embed((ends - starts) * (1 + 2 * GROWTH))
    places = torch.cat([scales, (starts + ends - 1)[..., None]], 2)
    grid = F.affine_grid(places, [len(places), 3, SIDE, SIDE], align_corners=False).flatten(0, 1)[None]
    seen = F.grid_sample(pixels, grid.clamp(-1, 1), align_corners=True)
    return seen[0].unflatten(1, (-1, SIDE)).transpose(0, 1)


def _noise(values: Tensor, shape: tuple[int, int]) -> Tensor:
    repeats = (math.ceil(each / _NOISE_SIDE) for each in shape)
    return values.unflatten(1, (1, _NOISE_SIDE, _NOISE_SIDE)).repeat(1, 1, *repeats)[
        ..., : shape[0], : shape[1]
    ]


def _on_grid(pixels: int) -> int:
    return math.ceil(pixels / GRID) * GRID
