"""Painting layouts so that every box holds its object: one that the probe does not recognise is taken out."""

from collections.abc import Callable, Sequence

from PIL import Image

from boxpaint.evaluation.probe import Probe
from boxpaint.layout import Layout


def painted_and_checked(
    paint: Callable[[Sequence[Layout]], list[Image.Image]], layouts: Sequence[Layout], probe: Probe | None
) -> list[tuple[Image.Image, Layout]]:
    """Each picture with what is left of its layout. The layouts carry their seeds."""
    pictures = list(zip(paint(layouts), layouts, strict=True))
    unchecked = list(range(len(pictures)))
    while probe and unchecked:  # an object may change when its neighbour goes, so it is checked again
        images, asked = zip(*(pictures[at] for at in unchecked), strict=True)
        passed = [recognised(*each) for each in zip(asked, probe.predict(images, asked), strict=True)]
        shorter = {at: each for at, each in zip(unchecked, passed, strict=True) if each != pictures[at][1]}
        unchecked = list(shorter)
        for at, image in zip(unchecked, paint(list(shorter.values())), strict=True):
            pictures[at] = image, shorter[at]
    return pictures


def recognised(layout: Layout, seen: Sequence[str | None]) -> Layout:
    right = [each for each, name in zip(layout.objects, seen, strict=True) if each.label == name]
    return layout.model_copy(update={"objects": right})
