"""DiffAugment: differentiable augmentation of all that the discriminator sees (Zhao et al., 2020)."""

from torch import Tensor


def jitter_colours(images: Tensor, strength: float, chances: Tensor) -> Tensor:
    """Change each picture's saturation, contrast and brightness. Nothing moves, so boxes stay true.

    `chances` [3, B] are uniform from 0 to 1.
    """
    if strength == 0:
        return images
    saturation, contrast, brightness = (strength * (chances - 0.5))[..., None, None, None]
    grey = images.mean(1, keepdim=True)
    level = grey.mean((2, 3), keepdim=True)
    images = grey + (images - grey) * (1 + 2 * saturation)
    return (images - level) * (1 + contrast) + (level + brightness)
