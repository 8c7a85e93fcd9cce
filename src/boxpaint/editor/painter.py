"""Painting for many clients with one model."""

import asyncio
import base64
import ctypes
import os
import platform
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import torch
from PIL import Image
from pydantic import BaseModel, Field

from boxpaint.drawing import data_url, draw_masks
from boxpaint.inference.model import Model
from boxpaint.layout import Layout
from boxpaint.settings import Settings

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


class Options(Settings):
    masks: Literal["raw", "adapted"] | None = None
    encoding: Literal["png", "rgba"] = Field("png", description="rgba spares both sides the compression.")
    draft: bool = Field(False, description="Leave a core free. A pixel may then be off by one level in 255.")


class Painting(BaseModel):
    layout: Layout = Field(description="The layout with every seed filled in.")
    picture: str = Field(description="A PNG as a data URL, or else rows of RGBA bytes in base64.")
    masks: str | None = Field(None, description="If asked for, a PNG with a colour an object, as a data URL.")


class Painter:
    """One picture at a time and always on the same thread, so memory does not grow with the clients.

    Requests are never batched: a picture is then exactly what `boxpaint generate` makes of its layout alone.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._turn = asyncio.Lock()
        self._thread = ThreadPoolExecutor(1)
        self._all_threads = torch.get_num_threads()
        self._draft_threads = max(min(self._all_threads, (os.cpu_count() or 1) - 1), 1)

    async def paint(
        self, layout: Layout, options: Options, abandoned: Callable[[], Awaitable[bool]]
    ) -> Painting | None:
        """Nothing is painted for a client that has left by the time its turn comes."""
        async with self._turn:
            if await abandoned():
                return None
            return await asyncio.wrap_future(self._thread.submit(self._paint, layout, options))

    def _paint(self, layout: Layout, options: Options) -> Painting:
        # During a drag the browser needs a core, and a thread that shares one holds all the others up.
        # Only drafts do with fewer, since the number of threads changes how sums are rounded.
        threads = self._draft_threads if options.draft else self._all_threads
        if threads != torch.get_num_threads():
            torch.set_num_threads(threads)
        [picture] = self._model.paint([layout], masks=options.masks is not None)
        planes = picture.raw_masks if options.masks == "raw" else picture.adapted_masks
        return Painting(
            layout=picture.layout,
            picture=data_url(picture.image) if options.encoding == "png" else _rgba(picture.image),
            masks=None if planes is None else data_url(draw_masks(planes)),
        )


def keep_freed_memory() -> None:
    """Have glibc reuse one picture's memory for the next. Mapping it afresh takes a third of the time."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**28)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)


def _rgba(image: Image.Image) -> str:
    return base64.b64encode(image.convert("RGBA").tobytes()).decode()
