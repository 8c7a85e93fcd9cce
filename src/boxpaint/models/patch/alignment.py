"""Finding the plate that a photograph shows, so that erasing uncovers what is really behind an object."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from boxpaint.models.patch.plates import PLATES, TINT_WIDTH, Plates

_MOST_SHIFT = 24  # pixels by which a fixed camera, or its subject, may have moved
_TOLERANCE = 0.15  # a pixel further than this from the plate shows something else, such as a neighbour
_MOST_UNEXPLAINED = 0.6  # of what a plain colour leaves: a plate that leaves more is of another scene


def matching_plate(plates: Plates, window: Tensor, pixels: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """The plate and shift that best explain one view's known pixels, and the mask of those that it explains.

    If no plate does, the result is a plain one, and all the known pixels.
    """
    height, width = pixels.shape[2:]
    shape = height + 2 * _MOST_SHIFT, width + 2 * _MOST_SHIFT
    growth = (window[:, 2:] - window[:, :2]) * window.new_tensor([_MOST_SHIFT / width, _MOST_SHIFT / height])
    styles = F.pad(torch.eye(PLATES, device=pixels.device), (0, TINT_WIDTH))
    wide = plates(styles, (window + torch.cat([-growth, growth], 1)).expand(PLATES, -1), shape)
    greys, own, is_known = wide.mean(1).cpu(), pixels.mean(1)[0].cpu(), known[0, 0].cpu() > 0
    plain = torch.zeros_like(pixels), known
    if not is_known.any():
        return plain

    def explained(errors: Tensor) -> Tensor:
        return is_known & ((errors - errors[is_known].median()).abs() < _TOLERANCE)

    inliers = is_known
    for _ in range(2):  # the second search is not swayed by the neighbours that the first one found
        plate, y, x = _best_shift(greys, own, inliers)
        inliers = explained(own - greys[plate, y : y + height, x : x + width])
    if not (is_known & ~inliers).sum() < _MOST_UNEXPLAINED * (is_known & ~explained(own)).sum():
        return plain
    return wide[plate : plate + 1, :, y : y + height, x : x + width], inliers.to(known)[None, None]


def _best_shift(greys: Tensor, own: Tensor, counted: Tensor) -> list[int]:
    """The plate, row and column at which the difference from `own` varies least, by FFT correlation."""
    shape, weights = greys.shape[1:], counted / counted.sum()

    def mean(maps: Tensor, factor: Tensor | float = 1) -> Tensor:
        """For each plate and shift, of `maps` times `factor` over the pixels that count."""
        spectrum = torch.fft.rfft2(maps) * torch.fft.rfft2(factor * weights, shape).conj()
        return torch.fft.irfft2(spectrum, shape)[:, : 2 * _MOST_SHIFT + 1, : 2 * _MOST_SHIFT + 1]

    errors = mean(greys.square()) - mean(greys).square() - 2 * mean(greys, own - (own * weights).sum())
    return [int(each) for each in np.unravel_index(int(errors.argmin()), errors.shape)]
