"""Whole pictures and edits of photographs, from a patch generator's networks."""

import math
from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from boxpaint.models.base import Edit, Inputs, Output
from boxpaint.models.patch.alignment import matching_plate
from boxpaint.models.patch.background import CONTEXT_REACH, first_guess
from boxpaint.models.patch.foreground import Layer
from boxpaint.models.patch.layers import BOX_PADDING, GRID, View
from boxpaint.models.patch.networks import PatchNetworks
from boxpaint.models.patch.plates import PLATES, TINT_WIDTH
from boxpaint.models.patch.sketches import GROWTH, SIDE
from boxpaint.models.patch.tiles import Tile, tiles
from boxpaint.nn.basics import as_given, in_parts
from boxpaint.nn.boxes import cover
from boxpaint.nn.entropy import pixel_entropy
from boxpaint.nn.layout_batch import LayoutBatch, within

NOISE_SIDE = 251  # a picture's noise is one square that repeats, so it is the same for any size and tiling
_BORDER = 16  # pixels painted beyond the frame and cut off, with the marks that zero padding leaves


def paint_whole(
    networks: PatchNetworks, layouts: LayoutBatch, inputs: Inputs, masks: bool = False, entropy: bool = False
) -> Output:
    """As `Generator.paint`. With `entropy`, the result's `extra` is each picture's mask entropy [B]."""
    width, height = size = inputs.size or networks.settings.size
    shape = _on_grid(height + 2 * _BORDER), _on_grid(width + 2 * _BORDER)
    frame = np.s_[..., _BORDER : _BORDER + height, _BORDER : _BORDER + width]
    window = (inputs.image.new_tensor([0, 0, shape[1], shape[0]]) - _BORDER) / inputs.image.new_tensor(
        size * 2
    )
    ones, zoom = (
        torch.ones_like(inputs.image[:, 0]),
        math.sqrt(math.prod(networks.settings.size) / (width * height)),
    )
    view = View(ones[:, None] * window, ones * zoom, ones, _noise(inputs.noise, shape))
    with as_given(ones):  # rounded, a draw could fall on another prototype
        labels = layouts.pack(layouts.labels)
        looks = networks.sketches.looks(labels, layouts.pack(layouts.boxes), inputs.objects)
    layouts, style = layouts.within(window), networks.plates.style(inputs.image)
    if torch.compiler.is_exporting():  # one graph for any layouts cannot choose objects for tiles
        sketches = networks.sketches(labels, looks)
        scene = networks.scene(view, layouts, sketches, style)
        background = networks.background(scene, torch.zeros_like(view.noise), style, view)
        return Output(networks.foreground(background, view, layouts, looks, sketches).over(background)[frame])

    images = view.noise.new_empty(len(layouts), *shape, 3).permute(0, 3, 1, 2)
    planes = images.new_zeros(len(layouts), 2, layouts.valid.shape[1] * masks, *shape)
    entropies = images.new_zeros(len(layouts), int(entropy), *shape)
    for index, padded_looks in enumerate(layouts.unpack(looks)):
        one, own = slice(index, index + 1), layouts.single(index)
        own_view, own_looks = View(*(each[one] for each in view)), own.pack(padded_looks[None])
        images[one] = background = _background(networks, own_view, own, own_looks, style[one])
        for tile, layer in _layers(networks, background, own_view, own, own_looks, inputs.taint):
            images[one, :, *tile.inner].lerp_(tile.trimmed(layer.colours), tile.trimmed(layer.alpha))
            if entropy:
                found = pixel_entropy(layer.shares_in_windows(), layer.alpha, background=True)
                entropies[one, :, *tile.inner] = tile.trimmed(found)
            if masks:
                kinds = layer.raw_in_windows(), layer.shares_in_windows()
                for of_kind, parts in zip(planes[index], kinds, strict=True):
                    for at, part in zip(tile.objects.tolist(), parts, strict=True):
                        tile.paste(of_kind[at], *part)
    means = entropies[frame].mean((1, 2, 3)) if entropy else None
    return Output(images[frame], planes[:, 0][frame], shares=planes[:, 1][frame], extra=means)


def paint_edit(networks: PatchNetworks, edit: Edit, layouts: LayoutBatch, inputs: Inputs) -> Tensor:
    """As `Generator.edit`."""
    height, width = edit.pixels.shape[2:]
    shape = _on_grid(height), _on_grid(width)
    pixels = F.pad(edit.pixels, (0, shape[1] - width, 0, shape[0] - height), mode="replicate")
    padded = pixels.new_tensor([0, 0, shape[1] / width, shape[0] / height])  # in the edit's fractions
    window = edit.window[:2].repeat(2).lerp(edit.window[2:].repeat(2), padded)[None]
    view = View(window, pixels.new_ones(1), pixels.new_zeros(1), _noise(inputs.noise, shape))
    boxes = layouts.pack(layouts.boxes)
    layouts, result = layouts.within(window[0]), pixels.new_zeros(1, 4, *shape)
    if len(edit.erase):
        padding = BOX_PADDING / pixels.new_tensor([-shape[1], -shape[0], shape[1], shape[0]])
        holes = cover((within(edit.erase, window[0]) + padding)[None], *shape)[:, None].float()
        pixels = _filled(networks, view, pixels, 1 - holes)
        result = torch.cat([pixels * holes, holes], 1)
    if len(layouts.slots):
        with as_given(pixels):
            labels, seen = layouts.pack(layouts.labels), round_boxes(pixels, layouts)
            looks = in_parts(networks.sketches.looks, labels, boxes, inputs.objects, seen)
        for tile, layer in _layers(networks, pixels, view, layouts, looks):
            opaque = F.pad(layer.colours, (0, 0, 0, 0, 0, 1), value=1)
            result[..., *tile.inner].lerp_(tile.trimmed(opaque), tile.trimmed(layer.alpha))
    return result[0, :, :height, :width]


def _background(
    networks: PatchNetworks, view: View, layouts: LayoutBatch, looks: Tensor, style: Tensor
) -> Tensor:
    """Of one view, from its layout alone."""
    whole = view.noise.new_empty(1, *view.noise.shape[2:], 3).permute(0, 3, 1, 2)
    is_embedded = networks.sketches.embedded(layouts.labels[0])[None] > 0
    looks, layouts = looks[layouts.pack(is_embedded)], layouts.keeping(is_embedded)
    for tile in tiles(view, layouts, networks.tile_sides[0], networks.background.reach, CONTEXT_REACH):
        with as_given(style):
            sketches = _sketches(networks, tile, looks) if len(tile.objects) else None
            scene = networks.scene(tile.view, tile.layouts, sketches, style)
        painted = networks.background(scene, torch.zeros_like(tile.view.noise), style, tile.view)
        whole[..., *tile.inner] = tile.trimmed(painted)
    return whole


def _filled(networks: PatchNetworks, view: View, pixels: Tensor, known: Tensor) -> Tensor:
    """One view of a photograph, with background wherever it is not known."""
    with as_given(pixels):
        plate, trusted = matching_plate(networks.plates, view.window, pixels, known)
    guess = first_guess(plate, pixels, trusted)
    whole, style = torch.empty_like(pixels), pixels.new_zeros(1, PLATES + TINT_WIDTH)
    nothing = LayoutBatch.pad([[]], [[]]).to(pixels.device)
    for tile in tiles(view, nothing, networks.tile_sides[0], networks.background.reach):
        painted = networks.background(tile.cut(guess), tile.cut(trusted), style, tile.view)
        whole[..., *tile.inner] = tile.trimmed(painted)
    return whole.lerp(pixels, known)


def _layers(
    networks: PatchNetworks,
    background: Tensor,
    view: View,
    layouts: LayoutBatch,
    looks: Tensor,
    taint: float = 0,
) -> Iterator[tuple[Tile, Layer]]:
    """For the tiles of one view that hold any object."""
    for tile in tiles(view, layouts, networks.tile_sides[1], networks.foreground.reach):
        if len(tile.objects):
            behind, own, sketches = (
                tile.cut(background),
                looks[tile.objects],
                _sketches(networks, tile, looks),
            )
            yield tile, networks.foreground(behind, tile.view, tile.layouts, own, sketches, taint)


def _sketches(networks: PatchNetworks, tile: Tile, looks: Tensor) -> Tensor:
    return in_parts(networks.sketches, tile.layouts.pack(tile.layouts.labels), looks[tile.objects])


def round_boxes(pixels: Tensor, layouts: LayoutBatch) -> Tensor:
    """What one picture shows where its objects' sketches lie: [N, 3, SIDE, SIDE]."""
    starts, ends = layouts.pack(layouts.boxes).split(2, 1)
    scales = torch.diag_embed((ends - starts) * (1 + 2 * GROWTH))
    places = torch.cat([scales, (starts + ends - 1)[..., None]], 2)
    grid = F.affine_grid(places, [len(places), 3, SIDE, SIDE], align_corners=False).flatten(0, 1)[None]
    seen = F.grid_sample(pixels, grid.clamp(-1, 1), align_corners=True)
    return seen[0].unflatten(1, (-1, SIDE)).transpose(0, 1)


def _noise(values: Tensor, shape: tuple[int, int]) -> Tensor:
    repeats = (math.ceil(each / NOISE_SIDE) for each in shape)
    square = values.unflatten(1, (1, NOISE_SIDE, NOISE_SIDE))
    return square.repeat(1, 1, *repeats)[..., : shape[0], : shape[1]]


def _on_grid(pixels: int) -> int:
    return math.ceil(pixels / GRID) * GRID
