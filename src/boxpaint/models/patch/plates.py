"""Clean plates: the scenes that a fixed camera sees with no objects in them, and the tints that vary them."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from boxpaint.nn.boxes import bilinear_weights
from boxpaint.size import Size

PLATES = 3
TINT_WIDTH = 8  # a tint is a colour for each quarter of the frame, drawn from so many principal components
_LONGEST_SIDE = 1024


def plate_size(size: Size) -> Size:
    return size.scaled(min(_LONGEST_SIDE / max(size), 1))


class Plates(nn.Module):
    pictures: Tensor  # [PLATES, H, W, 3] uint8
    thresholds: Tensor  # [PLATES - 1] between which a normal draw picks each plate as often as it should
    tints: Tensor  # [1 + TINT_WIDTH, 2 * 2 * 3] the mean tint, then a row for each value of a latent

    def __init__(self, size: Size) -> None:
        super().__init__()
        width, height = plate_size(size)
        self.register_buffer("pictures", torch.full((PLATES, height, width, 3), 128, dtype=torch.uint8))
        self.register_buffer("thresholds", torch.zeros(PLATES - 1))
        self.register_buffer("tints", torch.zeros(1 + TINT_WIDTH, 12))

    def style(self, latents: Tensor) -> Tensor:
        """Normal draws [B, 1 + TINT_WIDTH] -> a one-hot choice of plate, then the tint's latent."""
        chosen = (latents[:, :1] > self.thresholds).sum(1, keepdim=True)
        one_hot = chosen == torch.arange(PLATES, device=latents.device)
        return torch.cat([one_hot.to(latents.dtype), latents[:, 1 : 1 + TINT_WIDTH]], 1)

    def forward(self, style: Tensor, window: Tensor, shape: tuple[int, ...]) -> Tensor:
        """The tinted plates inside windows [B, 4], as [B, 3, *shape]. Their edges repeat beyond the frame."""
        x0, y0, x1, y1 = window[..., None].unbind(1)
        ys, xs = _spaced(y0, y1, shape[0]), _spaced(x0, x1, shape[1])
        _, height, width, _ = self.pictures.shape
        first_row = style[:, :PLATES].argmax(1, keepdim=True) * height
        above, below, down = _neighbours(ys, height)
        left, right, across = _neighbours(xs, width)
        rows = [F.embedding(first_row + at, self.pictures.flatten(0, 1).flatten(1)) for at in (above, below)]
        strips = rows[0].float().lerp(rows[1].float(), down[..., None])
        # A row's pixels and channels stay one axis: loops over three values at a time are far slower.
        channels = torch.arange(3, device=style.device)
        places = ((3 * at[..., None] + channels).flatten(1)[:, None] for at in (left, right))
        columns = [strips.gather(2, each.expand(-1, shape[0], -1)) for each in places]
        plate = columns[0].lerp_(columns[1], across.repeat_interleave(3, 1)[:, None])

        tint = (self.tints[0] + style[:, PLATES:] @ self.tints[1:] - 1).unflatten(1, (2, 2, 3))
        by_row, by_column = (bilinear_weights((2 * at - 0.5).clamp(0, 1), 2) for at in (ys, xs))
        tint = by_row @ (by_column[:, None] @ tint).flatten(2)
        return tint.add(plate, alpha=1 / 127.5).unflatten(2, (-1, 3)).permute(0, 3, 1, 2)


def _spaced(start: Tensor, end: Tensor, count: int) -> Tensor:
    return start + (end - start) * ((torch.arange(count, device=start.device) + 0.5) / count)


def _neighbours(fractions: Tensor, pixels: int) -> tuple[Tensor, Tensor, Tensor]:
    """The pixel on either side of each place, and how far it is from the first to the second."""
    at = (fractions * pixels - 0.5).clamp(0, pixels - 1)
    first = at.floor()
    return first.long(), (first + 1).clamp(max=pixels - 1).long(), at - first
