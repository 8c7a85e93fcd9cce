"""The noise that sampling starts from, made so that the picture's seed and each object's have their say."""

import math

import torch
from torch import Tensor

from boxpaint.models.base import LATENT_WIDTH, Inputs
from boxpaint.nn.layout_batch import LayoutBatch


def starting_noise(
    layouts: LayoutBatch, inputs: Inputs, extent: tuple[float, float], shape: torch.Size
) -> Tensor:
    """[B, *shape]: `inputs.noise`, with its lowest frequencies in the frame and in each box set by a latent.

    Those sway colours and shapes most, and an object takes its own along when it moves. The cosines are
    orthonormal, so the noise stays white. The frame spans `extent` cells: height, width.
    """
    noise = inputs.noise.view(-1, *shape)
    channels, height, width = shape
    frequencies = math.isqrt(LATENT_WIDTH // channels)
    objects = layouts.unpack(inputs.objects)

    # Small boxes come last and so prevail. Latents break ties, so that the order of objects never counts.
    order = objects[..., 0].argsort(1)
    areas = (layouts.boxes[..., 2:] - layouts.boxes[..., :2]).prod(2)
    order = order.gather(1, areas.gather(1, order).argsort(dim=1, descending=True, stable=True))[..., None]
    frame = torch.tensor([0.0, 0, 1, 1], device=noise.device).expand(len(noise), 1, 4)
    boxes = torch.cat([frame, layouts.boxes.take_along_dim(order, 1)], 1)
    latents = torch.cat([inputs.image[:, None], objects.take_along_dim(order, 1)], 1)

    for box, latent in zip(boxes.unbind(1), latents.unbind(1), strict=True):
        rows = _cosines(box[:, 1::2] * extent[0], height, frequencies)
        columns = _cosines(box[:, 0::2] * extent[1], width, frequencies)
        wanted = latent[:, : channels * frequencies**2].unflatten(1, (channels, frequencies, frequencies))
        noise = noise + rows.mT @ (wanted - rows @ noise @ columns.mT) @ columns
    return noise


def _cosines(spans: Tensor, cells: int, frequencies: int) -> Tensor:
    """The DCT-II basis over spans [B, 2] of a row of cells: [B, 1, frequencies, cells], 0 outside."""
    start, end = spans.round()[:, None, None, None].unbind(-1)
    count, at = end - start, torch.arange(cells, device=spans.device) + 0.5 - start
    frequency = torch.arange(frequencies, device=spans.device)[:, None]
    inside = (at > 0) & (at < count) & (frequency < count)
    return torch.nn.functional.normalize(
        (torch.pi * frequency * at / count.clamp(min=1)).cos() * inside, dim=3
    )
