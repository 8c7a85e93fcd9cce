"""Lifting a real object off its background with a generator's matte, and laying it on another picture."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from boxpaint.data.batches import as_images
from boxpaint.data.transforms import Transform
from boxpaint.models.base import Edit, Generator
from boxpaint.nn.basics import resize
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.size import Size
from boxpaint.synthesis.donors import Donor
from boxpaint.synthesis.pose import Pose
from boxpaint.synthesis.surroundings import GAP, Surroundings, contrast, mismatch

_MARGIN = 4  # pixels round its box over which a cut-out fades
_OPAQUE_RIM = 0.6
_FAINT = 0.08  # a pixel this near to what lies behind it shows no object
_LEAST_FOUND = 0.4  # a matte with less of what differs from the background has failed: the whole box is taken


@dataclass(frozen=True)
class CutOut:
    layer: Tensor  # [4, H, W] float16: what it adds to a picture, in levels, then the share that it hides
    box: NDArray[np.float64]  # in the layer's pixels

    @classmethod
    def of(cls, donor: Donor, separated: Tensor, is_embedded: bool) -> "CutOut":
        """`separated` is as `separate` gives it."""
        box = donor.crop_boxes[:1]
        start = np.maximum(box[0, :2].astype(int) - _MARGIN - 1, 0)
        part = np.s_[start[1] : int(box[0, 3]) + _MARGIN + 2, start[0] : int(box[0, 2]) + _MARGIN + 2]
        real = torch.tensor(np.asarray(donor.crop)[part]).permute(2, 0, 1).float()
        behind, matte = separated[:, *part].split(3)
        own = box[0] - np.tile(start, 2)
        support = _within(own, real)
        alpha = torch.ones_like(support)
        if not is_embedded:
            differs = ((real - behind).abs().amax(0, keepdim=True) / (255 * _FAINT)).clamp(max=1)
            trimmed, near = _trimmed(matte, differs, min(own[2:] - own[:2]))
            if (near * support * differs).sum() > _LEAST_FOUND * (support * differs).sum():
                alpha, support = trimmed, support * near
        # Beside the matte, the difference from the background is added: a shadow, or what the matte missed.
        layer = support * torch.cat([real - (1 - alpha) * behind, alpha])
        return cls(layer.half(), own)

    def paste(
        self, picture: Image.Image, box: NDArray[np.float64], pose: Pose, gains: NDArray[np.float64]
    ) -> None:
        """Lay it on `box`, in pixels, with its colours multiplied by `gains` [3]."""
        sides, own_sides = box[2:] - box[:2], self.box[2:] - self.box[:2]
        margin = (_MARGIN + 1) * max(sides) / max(own_sides)
        corners = np.hstack([box[:2] - margin, box[2:] + margin + 1]).clip(0, picture.size * 2)
        x0, y0, x1, y1 = corners.astype(int).tolist()
        pixels = np.stack(np.meshgrid(np.arange(x0, x1), np.arange(y0, y1)), 2) + 0.5
        in_box = (2 * (pixels - box[:2]) / sides - 1) @ pose.matrix.T
        in_layer = self.box[:2] + (in_box + 1) / 2 * own_sides
        grid = torch.tensor(2 * in_layer / self.layer.shape[:0:-1] - 1)[None].float()
        layer = F.grid_sample(self.layer[None].float(), grid, "bicubic", align_corners=False)
        added, alpha = np.split(layer[0].permute(1, 2, 0).numpy(), [3], 2)
        result = np.asarray(picture.crop((x0, y0, x1, y1))) * (1 - alpha) + added * gains
        picture.paste(Image.fromarray(result.round().clip(0, 255).astype(np.uint8)), (x0, y0))


@torch.inference_mode()
def separate(generator: Generator, donor: Donor, labels: list[int]) -> Tensor:
    """[4, H, W] for the donor's crop: the levels of what lies behind it, then its matte."""
    scale = generator.edit_scale(
        donor.size, np.maximum((donor.boxes[:, 2:] - donor.boxes[:, :2]) * donor.size, 1)
    )
    small = Transform(Size(*donor.crop.size).scaled(scale)).picture(donor.crop)
    pixels = as_images([np.asarray(small)], generator.device)
    edit = Edit(
        pixels, pixels.new_tensor(np.divide(donor.window, donor.size * 2)), pixels.new_tensor(donor.boxes[:1])
    )
    separated = generator.separate(
        edit, LayoutBatch.pad([donor.boxes.tolist()], [labels]).to(generator.device)
    )
    behind, matte = resize(separated[None].cpu(), donor.crop.size[::-1])[0].split(3)
    return torch.cat([(behind + 1) * 127.5, matte])


def continues_surroundings(donor: Donor, separated: Tensor) -> bool:
    """Whether its matte fills its box, and the picture runs on across the edge, as at a break in a track."""
    box, surroundings = donor.crop_boxes[:1], Surroundings(donor.crop)
    ring, rim = (surroundings.rings(box, gap)[0] for gap in (GAP, -GAP))
    matte = Surroundings(Image.fromarray((255 * separated[3]).byte().numpy()).convert("RGB"))
    return bool(
        matte.rings(box, -GAP).mean() > 255 * _OPAQUE_RIM and mismatch(rim, ring) < 0.7 * contrast(ring) + 8
    )


def _within(box: NDArray[np.float64], like: Tensor) -> Tensor:
    """[1, H, W] 1 inside a box, fading to 0 over the margin."""
    y, x = (torch.arange(side) + 0.5 for side in like.shape[1:])
    across, down = torch.maximum(box[0] - x, x - box[2]), torch.maximum(box[1] - y, y - box[3])
    return (1 - torch.maximum(across, down[:, None]) / _MARGIN).clamp(0, 1)[None]


def _trimmed(matte: Tensor, differs: Tensor, side: float) -> tuple[Tensor, Tensor]:
    """A firmer matte, and a soft mask of what lies in or beside it."""
    alpha, reach = ((matte - 0.15) / 0.6).clamp(0, 1), 2 * max(round(0.04 * side), 1) + 1
    # A matte is a little too wide. Along its edge, only what differs from the background is kept.
    alpha = torch.maximum(-_widened(-alpha, reach), alpha * differs)
    near = (3 * _widened(alpha, reach)).clamp(max=1)
    return alpha, F.avg_pool2d(
        F.avg_pool2d(near, (1, reach), 1, (0, reach // 2)), (reach, 1), 1, (reach // 2, 0)
    )


def _widened(plane: Tensor, reach: int) -> Tensor:
    across = F.max_pool2d(plane, (1, reach), 1, (0, reach // 2))
    return F.max_pool2d(across, (reach, 1), 1, (reach // 2, 0))
