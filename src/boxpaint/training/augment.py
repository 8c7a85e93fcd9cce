"""Differentiable augmentation of all that the discriminator sees (Zhao et al., 2020)."""

import torch
from torch import Tensor


def jitter_colours(images: Tensor, strength: float, random: torch.Generator) -> Tensor:
    """Change each picture's saturation, contrast and brightness. Nothing moves, so boxes stay true."""
    if strength == 0:
        return images
    draws = torch.rand(3, len(images), 1, 1, 1, generator=random, device=images.device)
    saturation, contrast, brightness = strength * (draws - 0.5)
    grey = images.mean(1, keepdim=True)
    level = grey.mean((2, 3), keepdim=True)
    images = grey + (images - grey) * (1 + 2 * saturation)
    return (images - level) * (1 + contrast) + (level + brightness)
