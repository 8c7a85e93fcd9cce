"""Few objects first. The ObjBlur supplement (section 2) reports that this did not help."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from boxpaint.curricula.base import Curriculum
from boxpaint.nn.layout_batch import LayoutBatch


class ObjectCount(Curriculum):
    """Each layout keeps a random few of its boxes, rising from one to all. Pictures stay whole."""

    name: Literal["object-count"] = "object-count"

    def ease(
        self,
        images: Tensor,
        layouts: LayoutBatch,
        classes: Sequence[str],
        progress: float,
        random: torch.Generator,
    ) -> tuple[Tensor, LayoutBatch]:
        strength = self.strength(progress)
        if strength == 0:
            return images, layouts
        priorities = torch.rand(len(layouts.slots), generator=random, device=images.device)
        ranks = layouts.unpack(1 + priorities).argsort(descending=True).argsort()  # padding, at 0, comes last
        return images, layouts.keeping(ranks <= (1 - strength) * layouts.valid.sum(1, keepdim=True))
