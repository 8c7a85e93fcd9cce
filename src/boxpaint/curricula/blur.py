"""Blurring whole pictures: the control that ObjBlur is measured against, and the blur that it uses."""

from collections.abc import Sequence
from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import PositiveInt
from torch import Tensor

from boxpaint.curricula.base import Curriculum
from boxpaint.nn.basics import resize
from boxpaint.nn.layout_batch import LayoutBatch


class Blurring(Curriculum):
    start_size: PositiveInt = 4  # pixels that the shorter side is shrunk to at full strength

    def blurred(self, images: Tensor, progress: float) -> Tensor:
        """Shrink and enlarge images [B, C, H, W]. With nothing to do, it returns `images` itself."""
        strength, shape = self.strength(progress), images.shape[2:]
        if strength == 0 or self.start_size >= min(shape):
            return images
        starts = (self.start_size * side / min(shape) for side in shape)
        shrunk = [
            int((1 - strength) * (side - start) + start) for side, start in zip(shape, starts, strict=True)
        ]
        exact = images.to(torch.promote_types(images.dtype, torch.float32))
        blurred = resize(F.interpolate(exact, shrunk, mode="bilinear", antialias=True), shape)
        return (blurred if images.is_floating_point() else blurred.round()).to(images.dtype)


class WholeBlur(Blurring):
    name: Literal["blur"] = "blur"

    def ease(
        self,
        images: Tensor,
        layouts: LayoutBatch,
        classes: Sequence[str],
        progress: float,
        random: torch.Generator,
    ) -> tuple[Tensor, LayoutBatch]:
        return self.blurred(images, progress), layouts
