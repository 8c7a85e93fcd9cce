"""Finding the plate that a photograph shows, so that erasing uncovers what is really behind an object."""

import torch
import torch.nn.functional as F
from torch import Tensor

from boxpaint.models.patch.plates import PLATES, TINT_WIDTH, Plates

_MOST_SHIFT = 24  # pixels by which a fixed camera, or its subject, may have moved
_MOST_ERROR = 0.5  # of the variance of the known pixels: a plate that leaves more shows another scene


def matching_plate(plates: Plates, window: Tensor, pixels: Tensor, known: Tensor) -> Tensor:
    """The plate, at the shift, that best explains the known pixels of one view; or else a plain one."""
    height, width = pixels.shape[2:]
    shape = height + 2 * _MOST_SHIFT, width + 2 * _MOST_SHIFT
    growth = (window[:, 2:] - window[:, :2]) * window.new_tensor([_MOST_SHIFT / width, _MOST_SHIFT / height])
    styles = F.pad(torch.eye(PLATES, device=pixels.device), (0, TINT_WIDTH))
    wide = plates(styles, (window + torch.cat([-growth, growth], 1)).expand(PLATES, -1), shape)

    def correlation(maps: Tensor, kernel: Tensor) -> Tensor:
        """For each plate and shift, the mean over the known pixels of `maps` times `kernel`."""
        spectrum = torch.fft.rfft2(maps) * torch.fft.rfft2(kernel * weights, shape).conj()
        return torch.fft.irfft2(spectrum, shape)[:, : 2 * _MOST_SHIFT + 1, : 2 * _MOST_SHIFT + 1]

    grey, own, weights = wide.mean(1).cpu(), pixels.mean(1).cpu(), (known[0] / known.sum().clamp(min=1)).cpu()
    own = own - (own * weights).sum()
    variance, ones = (own.square() * weights).sum(), torch.ones_like(own)
    errors = (
        variance
        + correlation(grey.square(), ones)
        - correlation(grey, ones).square()
        - 2 * correlation(grey, own)
    )
    if not errors.min() < _MOST_ERROR * variance:
        return torch.zeros_like(pixels)
    plate, y, x = map(int, torch.unravel_index(errors.argmin(), errors.shape))
    return wide[plate : plate + 1, :, y : y + height, x : x + width]
