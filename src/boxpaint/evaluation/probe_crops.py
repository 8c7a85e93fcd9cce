"""The crops that the adherence probe sees: a box with its surroundings, as it is or spoilt on purpose."""

import numpy as np
from PIL import Image, ImageFilter

from boxpaint.evaluation.pictures import exact_crop
from boxpaint.layout import Box

_GROWTH = 1.25
_LEAST_PIXELS = 10  # a box of a pixel or two, enlarged alone, would be one flat colour


def in_context(image: Image.Image, box: Box, side: int) -> Image.Image:
    start, end = np.reshape(box, (2, 2))
    reach = np.maximum((end - start) * _GROWTH, _LEAST_PIXELS / np.array(image.size)) / 2
    centre = (start + end) / 2
    return exact_crop(image, tuple(np.hstack([centre - reach, centre + reach]).clip(0, 1).tolist()), side)


def softened(image: Image.Image, box: Box, side: int) -> Image.Image:
    """Slightly out of focus, and still plainly the object."""
    radius = side * _random(box).uniform(0.02, 0.06)
    return in_context(image, box, side).filter(ImageFilter.GaussianBlur(radius))


def smeared(image: Image.Image, box: Box, side: int) -> Image.Image:
    """Only a patch of colour is left. Most are also mottled, as an untrained generator's pictures are."""
    random = _random(box)
    blurred = in_context(image, box, side).filter(ImageFilter.GaussianBlur(side * random.uniform(0.12, 0.27)))
    grain, channels = round(3 * 2 ** random.uniform(0, 3)), random.choice([1, 3])
    noise = random.integers(256, size=(grain, grain, channels), dtype=np.uint8).repeat(3 // channels, 2)
    mottle = np.asarray(exact_crop(Image.fromarray(noise), (0, 0, 1, 1), side)) - 127.5
    strength = max(random.uniform(-0.2, 0.4), 0)
    return Image.fromarray((np.asarray(blurred) + strength * mottle).clip(0, 255).astype(np.uint8))


def emptied(image: Image.Image, box: Box, side: int) -> Image.Image:
    """The surroundings without the object, so that they alone cannot earn a box its class."""
    pixels = np.array(in_context(image, box, side))
    rim = round(side * (1 - 1 / _GROWTH) / 2)
    inside = np.pad(np.ones((side - 2 * rim,) * 2, bool), rim)
    pixels[inside] = np.median(pixels[~inside], 0)
    return Image.fromarray(pixels)


def _random(box: Box) -> np.random.Generator:
    """Seeded by the box, as features are cached by picture and box."""
    return np.random.default_rng([round(edge * 2**24) for edge in box])
