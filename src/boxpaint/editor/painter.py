"""Painting for many clients with one model."""

import asyncio
import base64
import io
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from PIL import Image
from pydantic import BaseModel, Field

from boxpaint.drawing import draw_masks
from boxpaint.layout import Layout
from boxpaint.model.model import Model

MaskKind = Literal["raw", "adapted"]


class Painting(BaseModel):
    layout: Layout = Field(description="The layout with every seed filled in.")
    picture: str = Field(description="A PNG, as a data URL.")
    masks: str | None = Field(None, description="If asked for, a PNG with a colour an object, as a data URL.")


class Painter:
    """One picture at a time and always on the same thread, so memory does not grow with the clients.

    Requests are never batched: a picture is then exactly what `boxpaint generate` makes of its layout alone.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._turn = asyncio.Lock()
        self._thread = ThreadPoolExecutor(1)

    async def paint(
        self, layout: Layout, masks: MaskKind | None, abandoned: Callable[[], Awaitable[bool]]
    ) -> Painting | None:
        """Nothing is painted for a client that has left by the time its turn comes."""
        async with self._turn:
            if await abandoned():
                return None
            return await asyncio.wrap_future(self._thread.submit(self._paint, layout, masks))

    def _paint(self, layout: Layout, masks: MaskKind | None) -> Painting:
        [picture] = self._model.paint([layout], masks=masks is not None)
        planes = picture.raw_masks if masks == "raw" else picture.adapted_masks
        return Painting(
            layout=picture.layout,
            picture=_data_url(picture.image),
            masks=None if planes is None else _data_url(draw_masks(planes)),
        )


def _data_url(image: Image.Image) -> str:
    png = io.BytesIO()
    image.save(png, "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
