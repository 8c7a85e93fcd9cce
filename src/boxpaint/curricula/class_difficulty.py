"""Easy classes first. The ObjBlur supplement (section 2) reports that this made pictures worse."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from boxpaint.curricula.base import Curriculum
from boxpaint.errors import BoxpaintError, unknown_name
from boxpaint.nn.layout_batch import LayoutBatch


class ClassDifficulty(Curriculum):
    """Boxes of the harder classes are left out of layouts at first. Pictures stay whole."""

    name: Literal["class-difficulty"] = "class-difficulty"
    scores: dict[str, float] = Field(default_factory=dict)  # higher is easier; unlisted classes come last

    def check(self, classes: Sequence[str]) -> None:
        if not self.scores:
            raise BoxpaintError(
                """class-difficulty needs a score for each class: --set 'curriculum.scores={"cat": 0.9}'."""
            )
        for name in self.scores.keys() - set(classes):
            raise BoxpaintError(f"curriculum.scores: {unknown_name('class', name, classes)}")

    def ease(
        self,
        images: Tensor,
        layouts: LayoutBatch,
        classes: Sequence[str],
        progress: float,
        random: torch.Generator,
    ) -> tuple[Tensor, LayoutBatch]:
        admitted = max(math.ceil((1 - self.strength(progress)) * len(classes)), 1)
        if admitted == len(classes):
            return images, layouts
        scores = torch.tensor([self.scores.get(name, -math.inf) for name in classes])
        ranks = scores.argsort(descending=True, stable=True).argsort().to(images.device)
        return images, layouts.keeping(ranks[layouts.labels] < admitted)
