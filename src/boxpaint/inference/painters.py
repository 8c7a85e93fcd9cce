"""The two ways to turn named layouts into pictures: whole, or into one photograph."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Protocol

from PIL import Image

from boxpaint.inference.latents import Latents
from boxpaint.inference.model import Model, Picture
from boxpaint.layout import Layout
from boxpaint.size import SizeLike


class Painter(Protocol):
    model: Model
    masks: bool  # whether its pictures come with them

    def size(self, name: str) -> tuple[int, int]:
        """Of the pictures of the layout with this name."""

    def paint(self, layouts: Sequence[Layout], names: Iterable[str], latents: Latents) -> Iterator[Picture]:
        """Checks the request at once, and paints only when read."""


class WholePictures:
    """At `size` if that is given, or else in the `shapes` of the real pictures that the layouts came from."""

    def __init__(
        self, model: Model, size: SizeLike | None, shapes: Mapping[str, tuple[int, int]], masks: bool
    ) -> None:
        self.model, self.masks = model, masks
        self._canvas, self._shapes = model.canvas(size), shapes if size is None else {}

    def size(self, name: str) -> tuple[int, int]:
        return self.model.size_for(self._shapes[name]) if self._shapes else self._canvas

    def paint(self, layouts: Sequence[Layout], names: Iterable[str], latents: Latents) -> Iterator[Picture]:
        shapes = [self._shapes[name] for name in names] if self._shapes else None
        return self.model.paint(layouts, latents=latents, masks=self.masks, size=self._canvas, shapes=shapes)


class IntoPhotograph:
    masks = False

    def __init__(self, model: Model, photo: Image.Image) -> None:
        model.require_inpainting()
        self.model, self._photo = model, photo

    def size(self, name: str) -> tuple[int, int]:
        return self._photo.size

    def paint(self, layouts: Sequence[Layout], names: Iterable[str], latents: Latents) -> Iterator[Picture]:
        self.model.check(layouts)
        return (Picture(self.model.inpaint(self._photo, layout), layout) for layout in layouts)
