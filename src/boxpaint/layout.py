"""A layout: labelled boxes in fractions of the upright image."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, FiniteFloat

Box = tuple[float, float, float, float]  # x0, y0, x1, y1
Seed = Annotated[int, Field(ge=0, lt=2**63)]

MAX_OBJECTS = 10_000
MAX_OVERSHOOT = 0.05  # a box may leave the frame by this much, and is then clipped


def _clip_to_frame(box: Box) -> Box:
    if min(box) < -MAX_OVERSHOOT or max(box) > 1 + MAX_OVERSHOOT:
        raise ValueError(
            f"{list(box)} leaves the frame. A box is [x0, y0, x1, y1] in fractions from 0 to 1: "
            "divide pixels by the picture's width and height"
        )
    x0, y0, x1, y1 = (min(max(edge, 0.0), 1.0) for edge in box)
    if x1 <= x0 or y1 <= y0:
        raise ValueError(
            f"{list(box)} has no area. A box is two corners, [x0, y0, x1, y1], with x0 < x1 and y0 < y1"
        )
    return x0, y0, x1, y1


FramedBox = Annotated[
    tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat], AfterValidator(_clip_to_frame)
]


class Object(BaseModel):
    """One thing to paint. Its `seed`, if given, fixes its shape and look."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    label: str = Field(min_length=1)
    box: FramedBox
    seed: Seed | None = None


class Layout(BaseModel):
    """The objects of one picture. Its `seed`, if given, fixes the picture."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    objects: list[Object] = Field(max_length=MAX_OBJECTS, fail_fast=True)
    # Boxes to clear from a photograph, before the objects are painted into it.
    erase: Annotated[list[FramedBox], Field(max_length=MAX_OBJECTS, fail_fast=True)] | None = None
    seed: Seed | None = None
    noise_seed: Seed | None = None  # for the layer noise, in place of `seed`
    truncation: Annotated[float, Field(ge=0, le=2)] | None = None  # scales every latent; under 1 is tamer

    def _repr_png_(self) -> bytes:
        from boxpaint.drawing import draw_layout, png_bytes, with_legend

        classes = sorted({each.label for each in self.objects})
        return png_bytes(with_legend(draw_layout(self, classes, (320, 320))))
