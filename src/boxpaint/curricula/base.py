"""What every curriculum has: a strength that falls with progress."""

from collections.abc import Sequence
from typing import Literal

import torch
from pydantic import field_validator
from torch import Tensor

from boxpaint.curricula.schedules import ScheduleLike, strength_at
from boxpaint.errors import BoxpaintError
from boxpaint.nn.layout_batch import LayoutBatch
from boxpaint.settings import Fraction, Settings


class Curriculum(Settings):
    """Makes each batch of real pictures easier, less and less.

    Attributes:
        name: its name in `registry.CURRICULA`.
        schedule: a name from `SCHEDULES`, a function from time (0 to 1) to strength (1 to 0),
            or strengths at evenly spaced times.
        share: the share of training that the curriculum lasts.
    """

    name: str
    schedule: ScheduleLike = "linear"
    share: Fraction = 1.0

    def strength(self, progress: float) -> float:
        """From 1 (easiest) to 0 (untouched), for `progress` from 0 to 1."""
        if not progress >= 0:
            raise BoxpaintError(f"progress is {progress}; give the share of training done, from 0 to 1.")
        return strength_at(self.schedule, progress / self.share) if progress < self.share else 0.0

    def check(self, classes: Sequence[str]) -> None:
        """Refuse, before training starts, settings that do not suit the dataset."""

    def ease(
        self,
        images: Tensor,
        layouts: LayoutBatch,
        classes: Sequence[str],
        progress: float,
        random: torch.Generator,
    ) -> tuple[Tensor, LayoutBatch]:
        """The batch of images [B, 3, H, W] and their layouts that training sees at this progress."""
        return images, layouts


class NoCurriculum(Curriculum):
    name: Literal["none"] = "none"
    share: Fraction = 0

    @field_validator("share")
    @classmethod
    def _lasts_no_time(cls, share: float) -> float:
        if share:
            raise ValueError("there is no curriculum to last; choose one with curriculum.name")
        return share
