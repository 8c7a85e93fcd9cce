"""The matte of a real object: the alpha of the painted one that looks most like it."""

import torch
import torch.nn.functional as F
from torch import Tensor

from boxpaint.models.base import Edit, Inputs
from boxpaint.models.patch.layers import GRID, View
from boxpaint.models.patch.networks import PatchNetworks
from boxpaint.models.patch.painting import paint_edit
from boxpaint.models.patch.painting import round_boxes as round_boxes
from boxpaint.models.patch.sketches import COMPONENTS, PROTOTYPES, is_ring
from boxpaint.nn.basics import resize
from boxpaint.nn.layout_batch import LayoutBatch

_ROUNDS = 2  # a matte tells what of the box is background, which gives a better look, and so a better matte


def separate(networks: PatchNetworks, edit: Edit, layouts: LayoutBatch) -> Tensor:
    """As `Generator.separate`."""
    shape, window = edit.pixels.shape[2:], edit.window[None]
    pixels = resize(edit.pixels, tuple(max(round(side / GRID), 1) * GRID for side in shape))
    latents = pixels.new_zeros(1, networks.latent_width)
    nothing = LayoutBatch.pad([[]], [[]]).to(pixels.device)
    inputs = Inputs(latents, latents[:0], pixels.new_zeros(1, networks.noise_length))
    filling, hole = paint_edit(networks, edit._replace(pixels=pixels), nothing, inputs).split(3)
    erased = pixels * (1 - hole) + filling
    view = View(window, pixels.new_ones(1), pixels.new_zeros(1), torch.zeros_like(pixels[:, :1]))
    layouts, colour = layouts.within(window[0]), erased.mean((2, 3), keepdim=True)
    labels, alpha = layouts.pack(layouts.labels), torch.full_like(view.noise, 0.5)
    sketches = networks.sketches.pictures(labels) / 127
    is_embedded = networks.sketches.embedded(labels)[:, None] > 0
    for _ in range(_ROUNDS):
        # What a sketch holds of an object, as in `ClassFit`.
        real, own = (
            round_boxes(each, layouts).permute(0, 2, 3, 1).flatten(1)
            for each in (pixels, pixels - erased.lerp(colour, alpha))
        )
        looks = _nearest_looks(sketches, real.where(is_embedded, own * ~is_ring().to(own.device)))
        alpha = networks.foreground(erased, view, layouts, looks, networks.sketches(labels, looks)).alpha
    return resize(torch.cat([erased, alpha], 1), shape)[0]


def _nearest_looks(sketches: Tensor, thumbnails: Tensor) -> Tensor:
    """Each object's rows of `Sketches.pictures` and its thumbnail -> [N, LOOK_WIDTH]."""
    prototypes, basis = sketches.split([PROTOTYPES, COMPONENTS], 1)
    errors = thumbnails[:, None] - prototypes
    nearest = errors.square().sum(2).masked_fill(~prototypes.any(2), torch.inf).argmin(1)
    chosen = F.one_hot(nearest, PROTOTYPES).to(errors)
    weights = (chosen[:, None] @ errors @ basis.mT)[:, 0] / (basis.square().sum(2) + 1e-3)  # it is orthogonal
    return torch.cat([chosen, weights.clamp(-4, 4)], 1)
