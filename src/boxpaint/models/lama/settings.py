"""The settings of a generator, which a model file stores whole."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from boxpaint.errors import unknown_name
from boxpaint.nn.adaptions import ADAPTIONS
from boxpaint.nn.basics import BlockStyle
from boxpaint.nn.norm import GROUPS
from boxpaint.settings import Fraction, Settings
from boxpaint.size import MAX_SIDE, MIN_SIDE, Size, nearest_paper_side

Z = 128  # the length of an image's latent, and of an object's

Width = Annotated[int, Field(gt=0, le=1024, multiple_of=GROUPS)]
Family = Literal["lama", "lostgan-v1", "lostgan-v2"]

# Side -> the class embedding's width, and the trunk's widths from 4x4 up in units of `width`.
_PAPER = {
    64: (128, (16, 8, 4, 2, 1)),
    128: (160, (8, 8, 4, 4, 2, 1)),
    256: (192, (16, 8, 8, 4, 4, 2, 1)),
}


class GeneratorSettings(Settings):
    family: Family = "lama"
    size: Size
    width: Width
    multipliers: Annotated[tuple[Annotated[int, Field(gt=0, le=64)], ...], Field(min_length=2)]
    embedding_width: Width
    mask_width: Width
    mask_blocks: Annotated[int, Field(ge=1, le=5)]
    adaption: str = "lama"
    adaption_width: Width
    adaption_side: Annotated[PositiveInt, Field(le=256)]
    # One more object, the size of the frame: "under" the others, or an "object" with a mask like theirs.
    background: Literal["none", "under", "object"]
    context: bool = False  # the background's look depends on the classes in the layout
    gate_start: Fraction
    noise_start: Annotated[float, Field(gt=0, le=10)]

    @field_validator("adaption")
    @classmethod
    def _known_adaption(cls, name: str) -> str:
        if name not in ADAPTIONS:
            raise ValueError(unknown_name("adaption", name, ADAPTIONS))
        return name

    @model_validator(mode="after")
    def _blocks_fit_size(self) -> Self:
        if min(self.size) < MIN_SIDE or max(self.size) > MAX_SIDE:
            raise ValueError(f"each side must be from {MIN_SIDE} to {MAX_SIDE} pixels")
        if min(self.size) < 2 ** len(self.multipliers):
            raise ValueError(f"{len(self.multipliers)} multipliers are too many for size {self.size}")
        return self

    @property
    def block_style(self) -> BlockStyle:
        if self.family == "lama":
            return BlockStyle(self.gate_start, self.noise_start)
        return BlockStyle(gate_start=None, noise_start=None, group_norm=False, slope=0)

    @property
    def code_width(self) -> int:
        """An object's class embedding, its latent and, in LAMA, its box's width and height."""
        return self.embedding_width + Z + (2 if self.family == "lama" else 0)


def paper_generator(size: Size, width: int = 64) -> GeneratorSettings:
    """The generator of the LAMA authors' release."""
    embedding_width, multipliers = _PAPER[nearest_paper_side(size)]
    return GeneratorSettings(
        size=size,
        width=width,
        multipliers=fit_multipliers(multipliers, size),
        embedding_width=embedding_width,
        mask_width=128,
        mask_blocks=3,
        adaption_width=(embedding_width + Z + 2) // 4,
        adaption_side=64,
        background="none",
        gate_start=0,
        noise_start=math.log(2),  # softplus(0)
    )


def fit_multipliers(multipliers: tuple[int, ...], size: Size) -> tuple[int, ...]:
    """Repeat or drop the first width until the first level is about 4 cells on its shorter side."""
    levels = round(math.log2(min(size) / 4)) + 1
    return (multipliers[:1] * levels + multipliers)[-levels:]
