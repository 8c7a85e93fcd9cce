"""The generators of the LAMA authors' release, and their shape at other sizes."""

import math

from boxpaint.models.lama.generator import LamaSettings, Z
from boxpaint.size import Size, nearest_paper_side

# Side -> the class embedding's width, and the trunk's widths from 4x4 up in units of `width`.
_PAPER = {
    64: (128, (16, 8, 4, 2, 1)),
    128: (160, (8, 8, 4, 4, 2, 1)),
    256: (192, (16, 8, 8, 4, 4, 2, 1)),
}


def paper_generator(size: Size, width: int = 64) -> LamaSettings:
    embedding_width, multipliers = _PAPER[nearest_paper_side(size)]
    return LamaSettings(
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
