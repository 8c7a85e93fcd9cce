"""Cheap scores during training, and the best model so far."""

from typing import Annotated

from pydantic import Field

from boxpaint.settings import Settings


class ValidationSettings(Settings):
    share: Annotated[float, Field(ge=0, le=0.5)] = 0.06  # of the run's time, at most; 0 turns validation off
    layouts: Annotated[int, Field(ge=2, le=10_000)] = 96
    network: Annotated[str, Field(min_length=1)] = "timm/resnet18.a1_in1k"  # never downloaded for this
